#include "tools/benchmark/measure.h"

#include "tools/benchmark/graph_operands.h"
#include "tools/benchmark/openmp_team.h"
#include "tools/benchmark/oracle.h"
#include "tools/benchmark/timing.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A variant this much slower than its side's best sits out the later rounds. */
static const double hopeless = 1.25;

/* One this much slower in its audition gets no turn at all, and a framework this far behind another
 * peer gets few. */
static const double far_behind = 2;

typedef struct {
    side_id side;
    runner *runner;
    double best, spent, audition;
} entrant;

typedef struct {
    cell *subject;
    const method *how;
    operands data;
    entrant entrants[SIDES * MAX_VARIANTS];
    int count;
} race;

static entrant *first_of(race *self, side_id id) {
    for (int i = 0; i < self->count; i++)
        if (self->entrants[i].side == id) return &self->entrants[i];
    return NULL;
}

static void withdraw(race *self, entrant *leaver) {
    leaver->runner->destroy(leaver->runner);
    *leaver = self->entrants[--self->count];
}

static void enter_side(race *self, side_id id, const tilepool_setup *setup) {
    task what = {setup, &self->subject->job, self->subject->graph, &self->data};
    for (int variant = 0; variant < sides[id].variants; variant++) {
        runner *opened = sides[id].open(what, id, variant);
        if (opened) self->entrants[self->count++] = (entrant){id, opened, .best = NAN};
    }
}

static void enter_sides(race *self, const tilepool_setup *setup) {
    for (side_id id = 0; id < SIDES; id++) {
        if (!self->how->timed[id] || (sides[id].is_detour && self->subject->onednn_is_jit))
            continue;
        enter_side(self, id, setup);
        const entrant *direct = first_of(self, ONEDNN);
        self->subject->onednn_is_jit = direct && !direct->runner->is_fallback;
    }
    entrant *direct = first_of(self, ONEDNN);
    if (!direct) return;
    timing *shown = &self->subject->timings[ONEDNN];
    memcpy(shown->kernel, direct->runner->kernel, sizeof shown->kernel);
    if (self->how->skip_rerouted && strstr(shown->kernel, "ref") && first_of(self, ROUTED))
        withdraw(self, direct);
}

/* Leaves the cores to one side's threads. tilepool's fall asleep within the next warm-up. */
static void hand_cores_to(const entrant *contender) {
    if (sides[contender->side].uses_openmp)
        openmp_team_gather();
    else
        openmp_team_dismiss();
    if (!contender->runner->wake) return;
    contender->runner->wake(contender->runner);
    openmp_team_pin_caller();
}

static void take_cores_from(const entrant *contender) {
    if (contender->runner->rest) contender->runner->rest(contender->runner);
}

static void record(race *self, entrant *contender, double seconds) {
    contender->best = fmin(contender->best, seconds);
    timing *best = &self->subject->timings[contender->side];
    if (best->seconds <= seconds) return;
    best->seconds = seconds;
    memcpy(best->kernel, contender->runner->kernel, sizeof best->kernel);
}

/* A fallback may take seconds, and then the run that is checked says enough about its speed. */
static void run_once(race *self, entrant *contender) {
    hand_cores_to(contender);
    operands_poison(&self->data);
    double start = now();
    contender->runner->run(contender->runner);
    contender->spent = now() - start;
    if (contender->runner->is_fallback || is_framework(contender->side))
        record(self, contender, contender->spent);
    if (contender->runner->collect) contender->runner->collect(contender->runner);
    take_cores_from(contender);
}

static bool check_entrant(race *self, entrant *contender, oracle *expected) {
    run_once(self, contender);
    if (contender->side < ONEDNN || self->subject->graph
            ? oracle_agrees(expected, &self->data)
            : oracle_agrees_with_peer(expected, &self->subject->job, &self->data))
        return true;
    warnx("MISMATCH in %s, from %s (%s): %s", label_of(self->subject).text,
          sides[contender->side].name, contender->runner->kernel, expected->verdict);
    return false;
}

static bool check_results(race *self) {
    if (self->how->unchecked || self->count == 0 || self->entrants[0].side == FLOOR) return true;
    oracle expected;
    openmp_team_gather();
    const named_graph *graph = self->subject->graph;
    if (graph ? !chain_oracle_create(&expected, graph, &self->data)
              : !oracle_create(&expected, &self->subject->job, &self->data, ORACLE_FAST))
        errx(EXIT_FAILURE, "%s: oneDNN gives nothing to compare with",
             label_of(self->subject).text);
    bool agreed = true;
    for (int i = 0; i < self->count; i++)
        if (self->entrants[i].side != FLOOR)
            agreed &= check_entrant(self, &self->entrants[i], &expected);
    operands_destroy(&expected.results);
    return agreed;
}

/* The first run may be cold, so it takes two to give up. */
static double fastest_of_three(runner *contender, double give_up_at) {
    double best = INFINITY;
    for (int i = 0; i < (best > give_up_at ? 2 : 3); i++) {
        double start = now();
        contender->run(contender);
        best = fmin(best, now() - start);
    }
    return best;
}

/* A graph has too many chains for each to take turns. */
static void audition(race *self, side_id id) {
    double best = INFINITY;
    for (entrant *next = self->entrants; next < self->entrants + self->count; next++) {
        if (next->side != id) continue;
        hand_cores_to(next);
        next->audition = fastest_of_three(next->runner, far_behind * best);
        take_cores_from(next);
        best = fmin(best, next->audition);
    }
    for (int i = self->count - 1; i >= 0; i--)
        if (self->entrants[i].side == id && self->entrants[i].audition > far_behind * best)
            withdraw(self, &self->entrants[i]);
}

static bool sits_out(const race *self, const entrant *contender, int round) {
    if (contender->runner->is_fallback) return contender->spent > self->how->fallback_seconds;
    const timing *timings = self->subject->timings;
    if (is_framework(contender->side) && contender->spent > self->how->fallback_seconds &&
        contender->best > far_behind * timings[fastest_peer(self->subject)].seconds)
        return true;
    return round >= self->how->rounds / 3 &&
           contender->best > hopeless * timings[contender->side].seconds;
}

static double take_turn(race *self, entrant *contender) {
    hand_cores_to(contender);
    double start = now();
    double share = self->how->turn_seconds / (contender->side == FLOOR ? FLOOR_VARIANTS : 1);
    double seconds = time_turn(contender->runner, share);
    record(self, contender, seconds);
    contender->spent += now() - start;
    take_cores_from(contender);
    return seconds;
}

static void clear_timings(cell *subject) {
    for (side_id id = 0; id < SIDES; id++) subject->timings[id] = (timing){.seconds = NAN};
    subject->onednn_is_jit = false;
}

static operands create_operands(const cell *subject) {
    if (subject->graph) return graph_operands_create(subject->graph, subject->job.src.layout);
    operands data = operands_create(&subject->job);
    if (!fill_indices(&subject->job, &data))
        errx(EXIT_FAILURE, "%s: oneDNN gives no indices", label_of(subject).text);
    return data;
}

/* False if a side's results are wrong. */
static bool start_race(race *self, cell *subject, const method *how, const tilepool_setup *setup) {
    clear_timings(subject);
    openmp_team_dismiss();
    *self = (race){subject, how, create_operands(subject), .count = 0};
    subject->input_layout = self->data.inputs[0].tensor.layout;
    enter_sides(self, setup);
    audition(self, CHAIN);
    audition(self, BY_HAND);
    return check_results(self);
}

static void end_race(race *self, bool agreed) {
    if (!agreed) clear_timings(self->subject);
    while (self->count) withdraw(self, self->entrants);
    operands_destroy(&self->data);
}

/* Neighbouring turns see the machine at much the same speed, which two best turns may not. */
static double median_cost(race *own, race *other) {
    const size_t rounds = (size_t)own->how->rounds;
    double *costs = allocate(rounds, sizeof *costs);
    for (size_t round = 0; round < rounds; round++) {
        const double seconds = take_turn(own, own->entrants);
        costs[round] = seconds / take_turn(other, other->entrants);
    }
    const double cost = median_of(costs, rounds);
    free(costs);
    return cost;
}

static bool measure_twins(cell *subject, const method *how, const tilepool_setup *setup) {
    cell twin_cell = {subject->name, .job = subject->twin.job};
    race own, other;
    bool agreed = start_race(&own, subject, how, setup);
    agreed &= start_race(&other, &twin_cell, how, setup);
    subject->twin.cost = agreed && own.count && other.count ? median_cost(&own, &other) : NAN;
    end_race(&own, agreed);
    end_race(&other, agreed);
    subject->twin.seconds = twin_cell.timings[TILEPOOL].seconds;
    return agreed;
}

bool measure(cell *subject, const method *how, const tilepool_setup *setup) {
    if (subject->twin.kind) return measure_twins(subject, how, setup);
    race self;
    bool agreed = start_race(&self, subject, how, setup);
    for (int round = 0; agreed && round < how->rounds; round++)
        for (int i = 0; i < self.count; i++)
            if (!sits_out(&self, &self.entrants[i], round)) take_turn(&self, &self.entrants[i]);
    end_race(&self, agreed);
    return agreed;
}
