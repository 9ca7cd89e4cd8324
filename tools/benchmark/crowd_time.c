/* The mean time of a layer while other processes want the cores too. */
#include "tools/benchmark/onednn_runner.h"
#include "tools/benchmark/openmp_team.h"
#include "tools/benchmark/runtime.h"
#include "tools/benchmark/timing.h"

#include <err.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A turn must span many of the kernel's time slices. */
enum { TURN_STRETCH = 20 };

typedef enum { ONE_QUIET, ALL_QUIET, BESIDE_BUSY, BESIDE_COPY, SCENES } scene;

static double mean_time(runner *contender, double duration) {
    const double start = now();
    double end = 0;
    int runs = 0;
    do {
        contender->run(contender);
        runs++;
        end = now();
    } while (end < start + duration);
    return (end - start) / runs;
}

/* A process that runs `copy`, or else spins on one thread, until it is killed. */
static pid_t start_neighbour(runner *copy) {
    int ends[2];
    if (pipe(ends) != 0) err(EXIT_FAILURE, "cannot make a pipe");
    const pid_t parent = getpid(), child = fork();
    if (child < 0) err(EXIT_FAILURE, "cannot fork");
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(EXIT_FAILURE);
        if (copy) copy->run(copy);
        if (write(ends[1], "", 1) != 1) _exit(EXIT_FAILURE);
        for (volatile bool is_alive = true; is_alive;)
            if (copy) copy->run(copy);
    }
    char started = 0;
    close(ends[1]);
    if (read(ends[0], &started, 1) != 1) errx(EXIT_FAILURE, "the other process did not start");
    close(ends[0]);
    return child;
}

static void stop_neighbour(pid_t child) {
    int status = 0;
    if (kill(child, SIGKILL) != 0 || waitpid(child, &status, 0) != child || !WIFSIGNALED(status) ||
        WTERMSIG(status) != SIGKILL)
        errx(EXIT_FAILURE, "the other process ended too early");
}

static double time_scene(runner *contender, scene which, double duration) {
    const pid_t child =
        which < BESIDE_BUSY ? 0 : start_neighbour(which == BESIDE_COPY ? contender : NULL);
    mean_time(contender, duration / 4);
    const double seconds = mean_time(contender, duration);
    if (child) stop_neighbour(child);
    openmp_team_dismiss();
    return seconds;
}

/* Neither library's threads are pinned here: that is how both run by default. */
static double time_side(side_id id, scene which, task what, double duration) {
    const int threads = omp_get_max_threads();
    tilepool_setup setup = *what.setup;
    if (which == ONE_QUIET) {
        setup.device = setup.lone_device;
        omp_set_num_threads(1);
    }
    what.setup = &setup;
    runner *contender = sides[id].open(what, id, 0);
    if (!contender) errx(EXIT_FAILURE, "%s refuses this cell", sides[id].name);
    const double seconds = time_scene(contender, which, duration);
    contender->destroy(contender);
    omp_set_num_threads(threads);
    return seconds;
}

static const column columns[] = {
    {"layer", -19}, {"layout", -9},       {"side", -8},  {"one_thread_us", 0}, {"quiet_us", 0},
    {"busy_us", 0}, {"two_copies_us", 0}, {"busy_x", 0}, {"two_copies_x", 0},  {NULL, 0}};

static void time_cell(const cell *subject, side_id id, const method *how,
                      const tilepool_setup *setup, bool tsv) {
    operands data = operands_create(&subject->job);
    double means[SCENES] = {0};
    for (int round = 0; round < how->rounds; round++)
        for (scene which = 0; which < SCENES; which++)
            means[which] += time_side(id, which, (task){setup, &subject->job, NULL, &data},
                                      how->turn_seconds * TURN_STRETCH) /
                            how->rounds;
    operands_destroy(&data);
    figure shown[SCENES];
    for (scene which = 0; which < SCENES; which++) shown[which] = microseconds(means[which]);
    figure busy = figure_of(means[BESIDE_BUSY] / means[ONE_QUIET], 2);
    figure copies = figure_of(means[BESIDE_COPY] / means[ONE_QUIET], 2);
    print_fields(columns,
                 (const char *[]){subject->name, tp_layout_name(subject->job.src.layout),
                                  sides[id].name, shown[0].text, shown[1].text, shown[2].text,
                                  shown[3].text, busy.text, copies.text},
                 tsv);
}

void time_in_crowds(const cell *cells, size_t count, const method *how, const tilepool_setup *setup,
                    bool tsv) {
    print_fields(columns, NULL, tsv);
    for (const cell *subject = cells; subject != cells + count; subject++) {
        time_cell(subject, TILEPOOL, how, setup, tsv);
        time_cell(subject, ONEDNN, how, setup, tsv);
    }
}
