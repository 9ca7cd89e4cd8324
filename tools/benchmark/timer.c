/* Usage: timer THREADS [RELEASE_LIBRARY]
 * Reads a command from each line of its input, and answers with a row of tab-separated fields.
 * timer.py drives it, and `commands` below lists what it takes. */
#include "tools/benchmark/onednn.h"
#include "tools/benchmark/oracle.h"
#include "tools/benchmark/special.h"
#include "tools/benchmark/workload.h"

#include <dlfcn.h>
#include <hwloc.h>
#include <limits.h>
#include <malloc.h>
#include <omp.h>
#include <pthreadpool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef enum { CHECKOUT, RELEASE, ONEDNN, BY_HAND, FLOOR, OPENMP, PTHREADPOOL } library;

typedef struct {
    const char *name;
    library library;
    tp_compile_options options;
} side;

static const side sides[] = {
    {"tilepool", .library = CHECKOUT},
    {"release", .library = RELEASE},
    {"unfused", .options.no_fusion = true},
    {"interpreted", .options.no_jit = true},
    {"blocked8", .options.layout_policy = TP_POLICY_BLOCKED8},
    {"blocked16", .options.layout_policy = TP_POLICY_BLOCKED16},
    {"as_given", .options.layout_policy = TP_POLICY_AS_GIVEN},
    {"onednn", .library = ONEDNN},
    {"by_hand", .library = BY_HAND},
    {"floor", .library = FLOOR},
    {"openmp", .library = OPENMP},
    {"pthreadpool", .library = PTHREADPOOL},
};

typedef struct {
    library library;
    runner *runner;
} entrant;

static tilepool_opener *open_checkout, *open_release;
static int threads;

static workload workloads[8], *work; /* twins, then their cell; commands concern the latest */
static oracle expected;              /* of `work` */
static entrant entrants[4 * CHAIN_VARIANTS];
static size_t workload_count, entrant_count;

/* ---- OpenMP's threads ----
 * They exist only during their own turns, since an idle team spins for milliseconds. They get a
 * core each: two spinning threads on one core would be far slower than oneDNN deserves. */

static hwloc_topology_t topology;
static hwloc_cpuset_t whole_mask, *places;

static void find_places(void) {
    omp_set_num_threads(threads);
    whole_mask = hwloc_bitmap_alloc();
    places = allocate((size_t)threads, sizeof(hwloc_cpuset_t));
    if (hwloc_topology_init(&topology) || hwloc_topology_load(topology) ||
        hwloc_get_cpubind(topology, whole_mask, HWLOC_CPUBIND_THREAD) ||
        hwloc_topology_restrict(topology, whole_mask, 0))
        err(EXIT_FAILURE, "cannot read the topology");
    hwloc_obj_t root = hwloc_get_root_obj(topology);
    hwloc_distrib(topology, &root, 1, places, (unsigned)threads, INT_MAX, 0);
    for (int i = 0; i < threads; i++) hwloc_bitmap_singlify(places[i]);
}

static void bind_thread(hwloc_const_cpuset_t cpus) {
    if (hwloc_set_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD)) err(EXIT_FAILURE, "cannot bind");
}

static void start_team(void) {
#pragma omp parallel
    bind_thread(places[omp_get_thread_num()]);
}

static void end_team(void) {
    if (omp_pause_resource_all(omp_pause_soft)) errx(EXIT_FAILURE, "cannot end OpenMP's threads");
    bind_thread(whole_mask);
}

/* ---- Sides ---- */

/* These runners have no state, so they leave their argument unused. */
#define STATELESS(name) static void name(__attribute__((unused)) runner *self)
static pthreadpool_t peer_pool;

static void run_item(void *context, __attribute__((unused)) size_t item) { do_task(context); }
STATELESS(start_pool) { peer_pool = pthreadpool_create((size_t)threads); }
STATELESS(end_pool) { pthreadpool_destroy(peer_pool); }

STATELESS(launch_on_pool) {
    for (int i = 0; i < LAUNCHES_PER_RUN; i++)
        pthreadpool_parallelize_1d(peer_pool, run_item, work, (size_t)threads, 0);
}

STATELESS(launch_on_team) {
    for (int i = 0; i < LAUNCHES_PER_RUN; i++) {
#pragma omp parallel for schedule(static)
        for (int task = 0; task < threads; task++) do_task(work);
    }
}

/* Variant 0 is the primitive that oneDNN picks for the buffers. Where that is no JIT kernel, the
 * others are routes through each layout that has one. */
static runner *open_layer(int variant) {
    static bool needs_route;
    tp_layout layout = variant ? (tp_layout)variant : work->job.src.layout;
    if (variant && (!needs_route || variant > TP_BLOCKED16)) return NULL;
    runner *opened = onednn_open(&work->job, &work->data, layout);
    if (!variant) needs_route = !opened || opened->is_fallback;
    if (!variant || !opened) return opened;
    snprintf(opened->kernel, sizeof opened->kernel, "routed:%s", tp_layout_name(layout));
    if (!opened->is_fallback) return opened;
    opened->destroy(opened);
    return NULL;
}

/* A side has one or more ways to do the work. NULL if it lacks this one. */
static runner *open_variant(const side *self, int variant) {
    static runner team = {.run = launch_on_team};
    static runner pooled = {launch_on_pool, .wake = start_pool, .rest = end_pool};
    const bool moves_data = work->kind != LAUNCH && !work->compiling;
    const bool is_blocking_launch = work->kind == LAUNCH && !work->launches_a_wait;
    switch (self->library) {
    case CHECKOUT: return variant ? NULL : open_checkout(work, self->options, threads);
    case RELEASE: return variant ? NULL : open_release(work, self->options, threads);
    case FLOOR: return moves_data && variant < FLOOR_VARIANTS ? floor_open(work, variant) : NULL;
    case OPENMP: return is_blocking_launch && !variant ? &team : NULL;
    case PTHREADPOOL: return is_blocking_launch && !variant ? &pooled : NULL;
    case ONEDNN:
    case BY_HAND: break;
    }
    if (!moves_data) return NULL;
    if (work->kind == LAYER) return self->library == ONEDNN ? open_layer(variant) : NULL;
    return onednn_open_graph(work->graph, &work->data, variant, self->library == BY_HAND);
}

/* ---- Commands ---- */

static char *unread; /* the rest of the command's line */

static const char *word(void) {
    const char *next = strsep(&unread, " \n");
    if (!next) errx(EXIT_FAILURE, "a command is too short");
    return next;
}

static double number(void) { return strtod(word(), NULL); }

static void begin_workload(void) {
    if (workload_count == COUNT(workloads)) errx(EXIT_FAILURE, "too many workloads");
    operands_destroy(&expected.results);
    expected = (oracle){0};
    work = &workloads[workload_count++];
    *work = (workload){.compiling = (compiling)number()};
}

static void add_layer(void) {
    begin_workload();
    problem *job = &work->job;
    tp_pooling *pool = &job->pooling;
    job->src.layout = (tp_layout)number();
    job->src.type = (tp_type)number();
    job->direction = (direction)number();
    pool->kind = (tp_pool_kind)number();
    job->src.rank = (int)number();
    for (int axis = 0; axis < job->src.rank; axis++) job->src.dims[axis] = (int64_t)number();
    int64_t *lists[] = {pool->kernel, pool->stride, pool->pad_begin, pool->pad_end, pool->dilation};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (int axis = 0; axis < job->src.rank - 2; axis++) lists[i][axis] = (int64_t)number();
    const post_op bias = {BINARY_PER_CHANNEL, dnnl_binary_add, .binary = TP_ADD};
    const post_op relu = {ELTWISE, dnnl_eltwise_relu, .eltwise = TP_RELU};
    if (number() != 0) job->post_ops[job->post_op_count++] = bias;
    if (number() != 0) job->post_ops[job->post_op_count++] = relu;
    job->form = (form)number();
    const special_data special = (special_data)number();
    work->data = operands_create(job);
    if (work->compiling) return;
    if (special) plant_stand_ins(special, &work->data.inputs[0]);
    start_team();
    if (!fill_indices(job, &work->data) || !oracle_create(&expected, job, &work->data, ORACLE_FAST))
        errx(EXIT_FAILURE, "oneDNN gives nothing to compare with");
    if (special) reveal_special_values(special, &expected, &work->data.inputs[0]);
}

static buffer buffer_for(const model *source, tp_value value) {
    tp_tensor tensor;
    tilepool_require(tp_describe(source->graph, value, &tensor));
    return buffer_create(&tensor);
}

/* Floats keep 12 significant bits, so that a fused multiply-add cannot move a maximum. A lone
 * element is a scale or a zero point, and these leave about half of the results to a relu. */
static void fill_graph_input(buffer *self, uint64_t seed) {
    bool is_float = self->tensor.type == TP_F32;
    size_t count = buffer_elements(self);
    buffer_fill_random(self, seed);
    for (size_t i = 0; is_float && i < count; i++) ((uint32_t *)self->data)[i] &= ~0xFFFU;
    if (count == 1 && is_float) *(float *)self->data = 0.02F;
    if (count == 1 && !is_float) *(uint8_t *)self->data = 120;
}

static void add_graph(void) {
    begin_workload();
    work->kind = GRAPH;
    work->job.src.layout = (tp_layout)number();
    snprintf(work->graph, sizeof work->graph, "%s", word());
    if (work->compiling) return;
    model source = named_model(work->graph, work->job.src.layout);
    operands *data = &work->data;
    *data = (operands){.input_count = source.input_count, .output_count = source.output_count};
    for (int i = 0; i < data->input_count; i++) {
        data->inputs[i] = buffer_for(&source, source.inputs[i]);
        fill_graph_input(&data->inputs[i], (uint64_t)i + 1);
    }
    for (int i = 0; i < data->output_count; i++)
        data->outputs[i] = buffer_for(&source, source.outputs[i]);
    tp_graph_destroy(source.graph);

    /* A graph with no recipe is held to its unfused plan. */
    expected.tolerance = graph_tolerance(work->graph);
    runner *reference = onednn_open_graph(work->graph, data, 0, false);
    const tp_compile_options unfused = {.no_fusion = true};
    if (reference) start_team();
    if (!reference) reference = open_checkout(work, unfused, threads);
    if (!oracle_record(&expected, reference, data)) errx(EXIT_FAILURE, "nothing to compare with");
}

static void add_launch(void) {
    begin_workload();
    work->kind = LAUNCH;
    work->launches_a_wait = (int)number();
    work->task_seconds = number();
}

static void open_side(void) {
    const char *name = word();
    const side *chosen = sides;
    while (strcmp(chosen->name, name) != 0)
        if (++chosen == sides + COUNT(sides)) errx(EXIT_FAILURE, "no side is called '%s'", name);
    for (int variant = 0; variant < CHAIN_VARIANTS; variant++) {
        runner *opened = open_variant(chosen, variant);
        if (!opened) continue;
        if (entrant_count == COUNT(entrants)) errx(EXIT_FAILURE, "too many sides");
        printf("%zu %s\t", entrant_count, opened->kernel);
        entrants[entrant_count++] = (entrant){chosen->library, opened};
    }
}

static const entrant *named_entrant(void) {
    size_t index = (size_t)number();
    if (index >= entrant_count) errx(EXIT_FAILURE, "there is no entrant %zu", index);
    const library used = entrants[index].library;
    if (used != CHECKOUT && used != RELEASE && used != PTHREADPOOL) start_team();
    return &entrants[index];
}

static void print_verdict(bool is_peer) {
    oracle judge = expected;
    if (is_peer) judge.tolerance += judge.peer_slack;
    if (!oracle_agrees(&judge, &work->data)) fputs(judge.verdict, stdout);
}

static void check(void) {
    const entrant *chosen = named_entrant();
    if (!expected.results.output_count || chosen->library == FLOOR) return;
    runner_compute(chosen->runner, &work->data);
    print_verdict(chosen->library != CHECKOUT && chosen->library != RELEASE);
}

static double time_run(runner *self) {
    if (self->prepare) self->prepare(self);
    const double start = now();
    self->run(self);
    return now() - start;
}

static void take_turn(void) {
    enum { LONG_RUN = 20 };    /* as in timer.py */
    static double times[1024]; /* of the latest runs */
    runner *self = named_entrant()->runner;
    const double warm_up = number(), duration = number();
    if (self->wake) self->wake(self);
    times[0] = 0;
    for (double end = now() + warm_up; now() < end;) times[0] = time_run(self);
    const bool is_long = times[0] > LONG_RUN * warm_up;
    size_t count = is_long;
    for (double end = now() + duration; !is_long && (!count || now() < end);)
        times[count++ % COUNT(times)] = time_run(self);
    if (self->rest) self->rest(self);
    const double calls = work->kind == LAUNCH ? LAUNCHES_PER_RUN : 1;
    for (size_t i = 0; i < count && i < COUNT(times); i++) printf("%g\t", times[i] / calls);
}

static void describe(const buffer *all, int count) {
    for (const buffer *next = all; next < all + count; next++) {
        printf("\t%s %s", tp_type_name(next->tensor.type), tp_layout_name(next->tensor.layout));
        for (int i = 0; i < next->tensor.rank; i++)
            printf(" %lld", (long long)next->tensor.dims[i]);
    }
    puts("");
}

static void send_operands(void) {
    const operands *data = &work->data;
    describe(data->inputs, data->input_count);
    describe(data->outputs, data->output_count);
    for (const buffer *next = data->inputs; next < data->inputs + data->input_count; next++)
        if (!fwrite(next->data, next->bytes, 1, stdout)) errx(EXIT_FAILURE, "cannot send an input");
}

static void check_outputs(void) {
    const operands *data = &work->data;
    for (const buffer *next = data->outputs; next < data->outputs + data->output_count; next++)
        if (!fread(next->data, next->bytes, 1, stdin)) errx(EXIT_FAILURE, "an output is too short");
    print_verdict(true);
}

static void clear(void) {
    while (entrant_count) {
        runner *last = entrants[--entrant_count].runner;
        if (last->destroy) last->destroy(last);
    }
    while (workload_count) operands_destroy(&workloads[--workload_count].data);
}

static const struct {
    const char *name;
    void (*obey)(void);
} commands[] = {
    /* COMPILING LAYOUT TYPE DIRECTION KIND RANK DIMS KERNEL STRIDE PAD END_PAD DILATION BIAS RELU
     * FORM DATA */
    {"layer", add_layer},
    {"graph", add_graph},        /* COMPILING LAYOUT NAME */
    {"launch", add_launch},      /* 0 LAUNCHES_A_WAIT TASK_SECONDS */
    {"open", open_side},         /* SIDE: prints each variant's entrant number and kernel */
    {"check", check},            /* ENTRANT: prints how its results are wrong, or nothing */
    {"turn", take_turn},         /* ENTRANT WARM_UP SECONDS: prints the time of each run */
    {"operands", send_operands}, /* prints a row of inputs, one of outputs, and the inputs' bytes */
    {"outputs", check_outputs},  /* reads a Python peer's bytes after the line, then as `check` */
    {"clear", clear},
};

static tilepool_opener *load(const char *path) {
    void *module = dlopen(path, RTLD_LAZY);
    void *found = module ? dlsym(module, "open_tilepool_side") : NULL;
    if (!found) errx(EXIT_FAILURE, "%s", dlerror());
    return (tilepool_opener *)found;
}

/* Prints the instruction set and oneDNN's version, then OpenMP's CPUs, the sides and the graphs. */
static void start(int wanted_threads) {
    tp_device *device = NULL;
    tp_device_info info = {0};
    tilepool_require(tp_device_create(&(tp_device_options){.threads = wanted_threads}, &device));
    tilepool_require(tp_device_query(device, &info));
    tp_device_destroy(device);
    threads = info.threads;
    find_places();
    const dnnl_version_t *peer = dnnl_version();
    printf("%s\t%d.%d.%d\t", tp_isa_name(info.isa), peer->major, peer->minor, peer->patch);
    for (int i = 0; i < threads; i++) printf("%d ", hwloc_bitmap_first(places[i]));
    for (size_t i = 0; i < COUNT(sides); i++) printf("%c%s", i ? ' ' : '\t', sides[i].name);
    for (int i = 0; i < NAMED_GRAPHS; i++) printf("%c%s", i ? ' ' : '\t', named_graphs[i].name);
}

int main(int argc, char **argv) {
    if (argc < 2) errx(EXIT_FAILURE, "tools/bench runs this program");
    /* Freed pages are kept, since faulting in each cell's buffers takes much of a short run. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    /* Neither this program nor checkout.so exports tilepool's calls, so those of release.so find
     * the release. They are bound lazily, since it may lack the newest. */
    open_checkout = load("$ORIGIN/checkout.so");
    if (argc > 2 && !dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL)) errx(EXIT_FAILURE, "%s", dlerror());
    if (argc > 2) open_release = load("$ORIGIN/release.so");
    start((int)strtol(argv[1], NULL, 10));
    for (char line[512]; puts("") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        unread = line;
        const char *name = word();
        size_t i = 0;
        while (strcmp(commands[i].name, name) != 0)
            if (++i == COUNT(commands)) errx(EXIT_FAILURE, "no command is called '%s'", name);
        commands[i].obey();
        end_team();
        usleep(300); /* tilepool's workers fall asleep meanwhile */
    }
    return EXIT_SUCCESS;
}
