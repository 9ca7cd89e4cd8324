/* Usage: timer THREADS ISA EXPLAIN [RELEASE_LIBRARY]
 * Reads a command from each line of its input, and answers with a row of tab-separated fields.
 * timer.py drives it, and `commands` below lists what it takes. */
#include "tools/benchmark/chain.h"
#include "tools/benchmark/onednn.h"
#include "tools/benchmark/oracle.h"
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

typedef struct side {
    const char *name;
    runner *(*open)(const struct side *self, int variant); /* NULL if it refuses */
    int variants; /* ways to do the work, of which the fastest counts */
    bool uses_openmp, is_release, is_by_hand, has_one_thread;
    tp_compile_options options;
} side;

typedef struct {
    const side *side;
    const workload *work;
    runner *runner;
} entrant;

static tilepool_opener *open_checkout, *open_release;
static tilepool_setup setup;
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

static runner *open_tilepool(const side *self, int variant) {
    (void)variant;
    tilepool_setup own = {.options = self->options, .explain = setup.explain};
    own.options.max_isa = setup.options.max_isa;
    if (own.explain) fprintf(stderr, "%s:\n", self->name);
    return (self->is_release ? open_release : open_checkout)(work, own,
                                                             self->has_one_thread ? 1 : threads);
}

static void free_runner(runner *self) { free(self); }

static runner *new_runner(runner calls) {
    runner *self = allocate(1, sizeof *self);
    *self = calls;
    self->destroy = free_runner;
    return self;
}

/* These runners have no state, so they leave their argument unused. */
#define STATELESS(name) static void name(__attribute__((unused)) runner *self)
static pthreadpool_t pool;

static void run_item(void *context, __attribute__((unused)) size_t item) { do_task(context); }
STATELESS(start_pool) { pool = pthreadpool_create((size_t)threads); }
STATELESS(end_pool) { pthreadpool_destroy(pool); }
STATELESS(create_primitive) { create_bare_pool(&work->job); }

STATELESS(launch_on_pool) {
    for (int i = 0; i < LAUNCHES_PER_RUN; i++)
        pthreadpool_parallelize_1d(pool, run_item, work, (size_t)threads, 0);
}

STATELESS(launch_on_team) {
    for (int i = 0; i < LAUNCHES_PER_RUN; i++) {
#pragma omp parallel for schedule(static)
        for (int task = 0; task < threads; task++) do_task(work);
    }
}

static runner *open_thread_pool(const side *self, int variant) {
    (void)variant;
    if (work->kind != LAUNCH) return NULL;
    if (self->uses_openmp) return new_runner((runner){.run = launch_on_team});
    return new_runner((runner){launch_on_pool, .wake = start_pool, .rest = end_pool});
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

static runner *open_onednn(const side *self, int variant) {
    if (work->kind == GRAPH && !work->is_compiling)
        return onednn_open_graph(work->graph, &work->data, variant, self->is_by_hand);
    if (work->kind != LAYER || self->is_by_hand) return NULL;
    if (!work->is_compiling) return open_layer(variant);
    if (variant || !create_bare_pool(&work->job)) return NULL;
    return new_runner((runner){.run = create_primitive});
}

static runner *open_floor(const side *self, int variant) {
    (void)self;
    return floor_open(work, variant);
}

static const side sides[] = {
    {"tilepool", open_tilepool, .variants = 1},
    {"release", open_tilepool, 1, .is_release = true},
    {"one_thread", open_tilepool, 1, .has_one_thread = true},
    {"unfused", open_tilepool, 1, .options.no_fusion = true},
    {"blocked8", open_tilepool, 1, .options.layout_policy = TP_POLICY_BLOCKED8},
    {"blocked16", open_tilepool, 1, .options.layout_policy = TP_POLICY_BLOCKED16},
    {"as_given", open_tilepool, 1, .options.layout_policy = TP_POLICY_AS_GIVEN},
    {"onednn", open_onednn, CHAIN_VARIANTS, .uses_openmp = true},
    {"by_hand", open_onednn, CHAIN_VARIANTS, .uses_openmp = true, .is_by_hand = true},
    {"floor", open_floor, FLOOR_VARIANTS, .uses_openmp = true},
    {"openmp", open_thread_pool, 1, .uses_openmp = true},
    {"pthreadpool", open_thread_pool, .variants = 1},
};

/* ---- Commands ---- */

static char *unread; /* the rest of the command's line */

static const char *word(void) {
    const char *next = strsep(&unread, " \n");
    if (!next) errx(EXIT_FAILURE, "a command is too short");
    return next;
}

static double number(void) { return strtod(word(), NULL); }

/* The value from `first` on to which `name_of` gives this name. */
#define VALUE_NAMED(text, name_of, type, first)                                                    \
    __extension__({                                                                                \
        const char *wanted = text;                                                                 \
        type value = first;                                                                        \
        while (name_of(value) && strcmp(name_of(value), wanted) != 0) value++;                     \
        if (!name_of(value)) errx(EXIT_FAILURE, "'%s' names no " #type, wanted);                   \
        value;                                                                                     \
    })

static void begin_workload(void) {
    if (workload_count == COUNT(workloads)) errx(EXIT_FAILURE, "too many workloads");
    operands_destroy(&expected.results);
    expected = (oracle){0};
    work = &workloads[workload_count++];
    *work = (workload){.is_compiling = number() != 0};
    /* Without its cache, oneDNN creates a primitive as for a shape that it has not seen. */
    dnnl_set_primitive_cache_capacity(work->is_compiling ? 0 : 1024);
}

static void add_layer(void) {
    begin_workload();
    problem *job = &work->job;
    tp_pooling *window = &job->pooling;
    job->src.layout = VALUE_NAMED(word(), tp_layout_name, tp_layout, TP_NCSP);
    job->src.type = VALUE_NAMED(word(), tp_type_name, tp_type, TP_F32);
    job->direction = (direction)number();
    window->kind = (tp_pool_kind)number();
    job->src.rank = parse_extents(word(), job->src.dims, TP_MAX_RANK);
    int64_t *lists[] = {window->kernel, window->stride, window->pad_begin, window->pad_end,
                        window->dilation};
    for (size_t i = 0; i < COUNT(lists); i++) parse_extents(word(), lists[i], TP_MAX_SPATIAL);
    job->post_ops[0] = (post_op){BINARY_PER_CHANNEL, .binary = TP_ADD};
    job->post_ops[1] = (post_op){ELTWISE, .eltwise = TP_RELU};
    job->post_op_count = (int)number();
    work->data = operands_create(job);
    if (work->is_compiling) return;
    start_team();
    if (!fill_indices(job, &work->data) || !oracle_create(&expected, job, &work->data, ORACLE_FAST))
        errx(EXIT_FAILURE, "oneDNN gives nothing to compare with");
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
    work->job.src.layout = VALUE_NAMED(word(), tp_layout_name, tp_layout, TP_NCSP);
    snprintf(work->graph, sizeof work->graph, "%s", word());
    work->nodes = (int)number();
    if (work->is_compiling) return;
    model source = {.layout = work->job.src.layout};
    tilepool_require(tp_graph_create(&source.graph));
    for (int i = 0; i < NAMED_GRAPHS; i++)
        if (strcmp(named_graphs[i].name, work->graph) == 0) named_graphs[i].add_nodes(&source);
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
    if (reference) start_team();
    if (!reference)
        reference = open_checkout(work, (tilepool_setup){.options.no_fusion = true}, threads);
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
    for (int variant = 0; variant < chosen->variants; variant++) {
        runner *opened = chosen->open(chosen, variant);
        if (!opened) continue;
        if (entrant_count == COUNT(entrants)) errx(EXIT_FAILURE, "too many sides");
        printf("%zu %s\t", entrant_count, opened->kernel);
        entrants[entrant_count++] = (entrant){chosen, work, opened};
    }
}

static const entrant *named_entrant(void) {
    size_t index = (size_t)number();
    if (index >= entrant_count) errx(EXIT_FAILURE, "there is no entrant %zu", index);
    if (entrants[index].side->uses_openmp) start_team();
    return &entrants[index];
}

static void print_verdict(bool is_peer) {
    oracle judge = expected;
    if (is_peer) judge.tolerance += judge.peer_slack;
    if (!oracle_agrees(&judge, &work->data)) fputs(judge.verdict, stdout);
}

static void check(void) {
    const entrant *chosen = named_entrant();
    if (!expected.results.output_count || chosen->side->open == open_floor) return;
    runner_compute(chosen->runner, &work->data);
    print_verdict(chosen->side->open != open_tilepool);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void take_turn(void) {
    static double samples[4096]; /* the latest */
    const entrant *chosen = named_entrant();
    runner *self = chosen->runner;
    const double warm_up = number(), duration = number();
    if (self->wake) self->wake(self);
    for (double end = now() + warm_up; now() < end;) self->run(self);
    size_t count = 0;
    for (double last = now(), end = last + duration; !count || last < end; count++) {
        double start = last;
        self->run(self);
        last = now();
        samples[count % COUNT(samples)] = last - start;
    }
    if (self->rest) self->rest(self);
    if (count > COUNT(samples)) count = COUNT(samples);
    qsort(samples, count, sizeof *samples, ascending);
    double median = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
    printf("%.6g", chosen->work->kind == LAUNCH ? median / LAUNCHES_PER_RUN : median);
}

static void describe(void) {
    const operands *data = &work->data;
    for (int i = 0; i < data->input_count + data->output_count; i++) {
        bool is_input = i < data->input_count;
        const tp_tensor *tensor =
            &(is_input ? &data->inputs[i] : &data->outputs[i - data->input_count])->tensor;
        printf("\t%d %s %s", is_input, tp_type_name(tensor->type), tp_layout_name(tensor->layout));
        for (int axis = 0; axis < tensor->rank; axis++)
            printf(" %lld", (long long)tensor->dims[axis]);
    }
}

static void send_inputs(void) {
    for (const buffer *next = work->data.inputs; next < work->data.inputs + work->data.input_count;
         next++)
        if (!fwrite(next->data, next->bytes, 1, stdout)) errx(EXIT_FAILURE, "cannot send an input");
}

static void check_outputs(void) {
    for (buffer *next = work->data.outputs; next < work->data.outputs + work->data.output_count;
         next++)
        if (!fread(next->data, next->bytes, 1, stdin)) errx(EXIT_FAILURE, "an output is too short");
    print_verdict(true);
}

static void clear(void) {
    while (entrant_count) {
        runner *last = entrants[--entrant_count].runner;
        last->destroy(last);
    }
    while (workload_count) operands_destroy(&workloads[--workload_count].data);
}

static const struct {
    const char *name;
    void (*obey)(void);
} commands[] = {
    /* COMPILING LAYOUT TYPE DIRECTION KIND DIMS KERNEL STRIDE PAD END_PAD DILATION POST_OPS */
    {"layer", add_layer},       {"graph", add_graph}, /* COMPILING LAYOUT NAME NODES */
    {"launch", add_launch},                           /* 0 LAUNCHES_A_WAIT TASK_SECONDS */
    {"open", open_side},        /* SIDE: prints each variant's entrant number and kernel */
    {"check", check},           /* ENTRANT: prints how its results are wrong, or nothing */
    {"turn", take_turn},        /* ENTRANT WARM_UP SECONDS: prints the median time of a run */
    {"describe", describe},     /* prints whether each operand is an input, and its tensor */
    {"inputs", send_inputs},    /* writes their bytes before the row */
    {"outputs", check_outputs}, /* reads a Python peer's bytes after the line, then as `check` */
    {"clear", clear},
};

static void *load(const char *path, int flags, const char *symbol) {
    void *module = dlopen(path, flags);
    void *found = module ? dlsym(module, symbol) : NULL;
    if (!found) errx(EXIT_FAILURE, "%s", dlerror());
    return found;
}

/* Gives all sides the same threads and instruction set. It prints what they are, then OpenMP's
 * CPUs, the sides and the graphs. */
static void start(int wanted_threads, tp_isa cap) {
    tp_device *device = NULL;
    tp_device_info info = {0};
    tilepool_require(tp_device_create(&(tp_device_options){.threads = wanted_threads}, &device));
    tilepool_require(tp_device_query(device, &info));
    tp_device_destroy(device);
    threads = info.threads;
    find_places();
    bool same_family = (cap >= TP_ISA_NEON) == (info.isa >= TP_ISA_NEON);
    tp_isa isa = cap == TP_ISA_PORTABLE || (cap && same_family && cap < info.isa) ? cap : info.isa;
    setup.options.max_isa = cap;
    if (cap || getenv("TILEPOOL_MAX_ISA")) {
        if (isa == TP_ISA_PORTABLE || isa == TP_ISA_SSE42) dnnl_set_max_cpu_isa(dnnl_cpu_isa_sse41);
        if (isa == TP_ISA_AVX2) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);
    }
    const dnnl_version_t *peer = dnnl_version();
    printf("%s\t%s\t%d.%d.%d\t", tp_version(), tp_isa_name(isa), peer->major, peer->minor,
           peer->patch);
    for (int i = 0; i < threads; i++) printf("%d ", hwloc_bitmap_first(places[i]));
    for (size_t i = 0; i < COUNT(sides); i++) printf("%c%s", i ? ' ' : '\t', sides[i].name);
    for (int i = 0; i < NAMED_GRAPHS; i++) printf("%c%s", i ? ' ' : '\t', named_graphs[i].name);
}

int main(int argc, char **argv) {
    if (argc < 4) errx(EXIT_FAILURE, "tools/bench runs this program");
    /* Freed pages are kept, since faulting in each cell's buffers would take much of a short run.
     */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    /* Neither this program nor checkout.so exports tilepool's calls, so those of release.so find
     * the release. They are bound lazily, since it may lack the newest. */
    open_checkout = (tilepool_opener *)load("$ORIGIN/checkout.so", RTLD_NOW, "open_tilepool_side");
    if (argc > 4) {
        load(argv[4], RTLD_NOW | RTLD_GLOBAL, "tp_version");
        open_release =
            (tilepool_opener *)load("$ORIGIN/release.so", RTLD_LAZY, "open_tilepool_side");
    }
    setup.explain = argv[3][0] == '1';
    start((int)strtol(argv[1], NULL, 10), VALUE_NAMED(argv[2], tp_isa_name, tp_isa, TP_ISA_AUTO));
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
