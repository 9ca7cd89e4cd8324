#include "tools/benchmark/options.h"

#include "tools/benchmark/layers.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { USAGE_ERROR = 2, MAX_THREADS = 4096, MAX_SECONDS = 3600, MAX_LAYERS = 100000 };

static const char usage[] =
    "Usage: tools/bench [OPTION]...\n"
    "Times tilepool, oneDNN and the memory floor on the pooling layers of real models.\n"
    "A LIST has commas between its items, which may be patterns such as 'resnet*' or '*'.\n"
    "\n"
    "  --graphs          time the graphs below in place of layers, in ncsp and nspc\n"
    "  --policies        time tilepool's automatic layout against each forced one\n"
    "  --compile         time the making of plans and primitives, f32 and fwd by default\n"
    "  --scaling         time tilepool on all threads against one\n"
    "  --launch          time launches and idling, beside pthreadpool and OpenMP\n"
    "  --crowded         time a layer beside a busy process, and beside a copy of itself;\n"
    "                    resnet_stem_b1 in ncsp and nspc by default\n"
    "\n"
    "  --graph LIST      as --graphs, for these alone\n"
    "  --layer LIST      default: all of those below\n"
    "  --shape SHAPE     a layer of your own: 'KIND DIMS KERNEL STRIDE PAD[:END_PAD] [DILATION]'\n"
    "  --random COUNT    that many random layers, each in one of the types and directions\n"
    "  --seed N          of those layers; default 1\n"
    "  --core            only layers with at least 16 channels and no dilation\n"
    "  --type LIST       default: f32,bf16,f16,u8; also s8, s32 and 'f8*'\n"
    "  --layout LIST     default: ncsp,nspc,blocked8,blocked16\n"
    "  --direction LIST  default: fwd,train,bwd\n"
    "  --threads N       default: all that the process may use\n"
    "  --isa NAME        caps both libraries: portable, sse42, avx2, avx512, neon, sve\n"
    "  --policy NAME     tilepool's layout policy: auto, blocked8, blocked16, as_given\n"
    "  --quick           for tuning: short turns, no rerun of losses, f32 and fwd by default\n"
    "  --alone SIDE      time one side, unchecked, as for a profiler: tilepool, onednn,\n"
    "                    routed, bare or floor; for graphs tilepool, unfused, chain,\n"
    "                    by_hand or floor\n"
    "  --seconds S       time each side for about this long on each cell\n"
    "  --explain         print tilepool's plans to standard error\n"
    "  --tsv             print tab-separated rows; the summary goes to standard error\n"
    "  --help            print this text\n"
    "\n"
    "Layers:\n";

static const method thorough = {.rounds = 10, .turn_seconds = 10e-3, .fallback_seconds = 0.3};
static const method quick = {
    .rounds = 4, .turn_seconds = 3e-3, .fallback_seconds = 0.02, .skip_rerouted = true};

static const char *type_word(int value) { return tp_type_name((tp_type)value); }
static const char *layout_word(int value) { return tp_layout_name((tp_layout)value); }
static const char *direction_word(int value) { return direction_name((direction)value); }
static const char *isa_word(int value) { return tp_isa_name((tp_isa)value); }
static const char *side_word(int value) { return sides[value].name; }
static const char *graph_word(int value) { return named_graphs[value].name; }
static const char *layer_word(int value) { return model_layers[value].name; }

static const char *policy_word(int value) {
    static const char *const words[] = {"auto", "blocked8", "blocked16", "as_given"};
    return words[value];
}

typedef struct {
    const char *option;
    const char *(*word)(int value);
    int first, last;
} vocabulary;

static _Noreturn void reject(vocabulary known, const char *text) {
    fprintf(stderr, "bench: --%s has no '%s'; it takes", known.option, text);
    for (int value = known.first; value <= known.last; value++)
        fprintf(stderr, " %s", known.word(value));
    fputc('\n', stderr);
    exit(USAGE_ERROR);
}

static int parse_word(vocabulary known, const char *text) {
    for (int value = known.first; value <= known.last; value++)
        if (strcmp(text, known.word(value)) == 0) return value;
    reject(known, text);
}

/* A bit for each value that the list names. */
static uint64_t parse_list(vocabulary known, const char *list) {
    char *copy = strcpy(allocate(strlen(list) + 1, 1), list); // NOLINT(*.strcpy)
    uint64_t chosen = 0;
    for (char *rest = copy; rest;) {
        const char *pattern = strsep(&rest, ",");
        uint64_t matched = 0;
        for (int value = known.first; value <= known.last; value++)
            if (fnmatch(pattern, known.word(value), 0) == 0) matched |= UINT64_C(1) << value;
        if (!matched) reject(known, pattern);
        chosen |= matched;
    }
    free(copy);
    return chosen;
}

static double parse_positive(const char *option, const char *text, int limit) {
    char *end = NULL;
    double value = strtod(text, &end);
    if (*end || !(value > 0 && value <= limit))
        errx(USAGE_ERROR, "--%s takes a number above 0 and up to %d, not '%s'", option, limit,
             text);
    return value;
}

/* 0 if it was not given. */
static int parse_count(const char *option, const char *text, int limit) {
    double count = text ? parse_positive(option, text, limit) : 0;
    if (count != (int)count) errx(USAGE_ERROR, "--%s takes a whole number", option);
    return (int)count;
}

static _Noreturn void print_help(void) {
    fputs(usage, stdout);
    for (const layer *next = model_layers; next->name; next++)
        printf("  %-20s %s\n", next->name, next->shape);
    puts("\nGraphs:");
    for (int i = 0; i < NAMED_GRAPHS; i++)
        printf("  %-20s %s\n", named_graphs[i].name, named_graphs[i].summary);
    exit(EXIT_SUCCESS);
}

// clang-format off
enum {
    LAYER, SHAPE, CORE, TYPE, LAYOUT, DIRECTION, THREADS, ISA, POLICY, QUICK, ALONE, SECONDS,
    EXPLAIN, TSV, HELP, GRAPHS, GRAPH, POLICIES, COMPILE, SCALING, LAUNCH, CROWDED,
    RANDOM, SEED, FLAGS
};
// clang-format on

static const struct option flags[FLAGS + 1] = {
    [LAYER] = {"layer", .has_arg = 1},     [SHAPE] = {"shape", .has_arg = 1},
    [CORE] = {"core", .has_arg = 0},       [TYPE] = {"type", .has_arg = 1},
    [LAYOUT] = {"layout", .has_arg = 1},   [DIRECTION] = {"direction", .has_arg = 1},
    [THREADS] = {"threads", .has_arg = 1}, [ISA] = {"isa", .has_arg = 1},
    [POLICY] = {"policy", .has_arg = 1},   [QUICK] = {"quick", .has_arg = 0},
    [ALONE] = {"alone", .has_arg = 1},     [SECONDS] = {"seconds", .has_arg = 1},
    [EXPLAIN] = {"explain", .has_arg = 0}, [TSV] = {"tsv", .has_arg = 0},
    [HELP] = {"help", .has_arg = 0},       [GRAPHS] = {"graphs", .has_arg = 0},
    [GRAPH] = {"graph", .has_arg = 1},     [POLICIES] = {"policies", .has_arg = 0},
    [COMPILE] = {"compile", .has_arg = 0}, [SCALING] = {"scaling", .has_arg = 0},
    [LAUNCH] = {"launch", .has_arg = 0},   [CROWDED] = {"crowded", .has_arg = 0},
    [RANDOM] = {"random", .has_arg = 1},   [SEED] = {"seed", .has_arg = 1},
};

/* Sets each given flag's argument, or "" for one that takes none. */
static void read_flags(int argc, char **argv, const char *given[FLAGS]) {
    for (int flag = 0, found; (found = getopt_long(argc, argv, "", flags, &flag)) != -1;) {
        if (found == '?') errx(USAGE_ERROR, "try --help");
        given[flag] = optarg ? optarg : "";
    }
    if (optind < argc) errx(USAGE_ERROR, "unexpected argument '%s'; try --help", argv[optind]);
}

static void refuse_clashes(const char *const given[FLAGS]) {
    enum {
        OF_LAYERS = 1 << LAYER | 1 << SHAPE | 1 << CORE | 1 << TYPE | 1 << DIRECTION | 1 << RANDOM,
        OF_RUNS =
            1 << GRAPHS | 1 << GRAPH | 1 << POLICIES | 1 << SCALING | 1 << ALONE | 1 << EXPLAIN
    };
    static const unsigned excludes[FLAGS] = {
        [LAYER] = 1 << SHAPE,
        [RANDOM] = 1 << LAYER | 1 << SHAPE | 1 << CORE,
        [GRAPHS] = OF_LAYERS,
        [GRAPH] = OF_LAYERS,
        [POLICIES] = 1 << POLICY,
        [SCALING] = 1 << GRAPHS | 1 << GRAPH | 1 << POLICIES,
        [COMPILE] = OF_RUNS,
        [CROWDED] = OF_RUNS | 1 << COMPILE | 1 << TYPE | 1 << DIRECTION,
        [LAUNCH] = OF_RUNS | OF_LAYERS | 1 << COMPILE | 1 << CROWDED | 1 << LAYOUT | 1 << POLICY,
    };
    for (int a = 0; a < FLAGS; a++)
        for (int b = 0; b < FLAGS; b++)
            if (given[a] && given[b] && excludes[a] >> b & 1)
                errx(USAGE_ERROR, "give --%s or --%s, not both", flags[a].name, flags[b].name);
}

static const char *or_else(const char *given, const char *fallback) {
    return given ? given : fallback;
}

static void choose_graphs(options *self, const char *const given[FLAGS]) {
    self->graphs = parse_list((vocabulary){"graph", graph_word, 0, NAMED_GRAPHS - 1},
                              or_else(given[GRAPH], "*"));
    self->layouts = parse_list((vocabulary){"layout", layout_word, TP_NCSP, TP_NSPC},
                               or_else(given[LAYOUT], "*"));
}

static void choose_layers(options *self, const char *const given[FLAGS]) {
    int layers = 0;
    while (model_layers[layers].name) layers++;
    bool is_brief = given[QUICK] || given[COMPILE] || given[CROWDED];
    self->shape = given[SHAPE];
    self->core_only = given[CORE];
    self->random_count = parse_count("random", given[RANDOM], MAX_LAYERS);
    self->seed = (unsigned)parse_count("seed", or_else(given[SEED], "1"), INT32_MAX);
    self->layers = parse_list((vocabulary){"layer", layer_word, 0, layers - 1},
                              or_else(given[LAYER], given[CROWDED] ? "resnet_stem_b1" : "*"));
    self->types = parse_list((vocabulary){"type", type_word, TP_F32, TP_U8},
                             or_else(given[TYPE], is_brief ? "f32" : "f32,bf16,f16,u8"));
    self->layouts = parse_list((vocabulary){"layout", layout_word, TP_NCSP, TP_BLOCKED16},
                               or_else(given[LAYOUT], given[CROWDED] ? "ncsp,nspc" : "*"));
    self->directions = parse_list((vocabulary){"direction", direction_word, FORWARD, BACKWARD},
                                  or_else(given[DIRECTION], is_brief ? "fwd" : "*"));
}

static method choose_method(const report *mode, const char *const given[FLAGS]) {
    method chosen = given[QUICK] ? quick : thorough;
    if (given[SECONDS])
        chosen.turn_seconds =
            parse_positive("seconds", given[SECONDS], MAX_SECONDS) / chosen.rounds;
    for (side_id id = 0; id < SIDES; id++) chosen.timed[id] = mode->timed[id] && !given[ALONE];
    if (given[ALONE]) {
        int alone = parse_word((vocabulary){"alone", side_word, 0, SIDES - 1}, given[ALONE]);
        if (!mode->timed[alone])
            errx(USAGE_ERROR, "this mode has no side '%s'; try --help", given[ALONE]);
        chosen.timed[alone] = true;
        chosen.unchecked = true;
    }
    return chosen;
}

options parse_options(int argc, char **argv) {
    const char *given[FLAGS] = {0};
    read_flags(argc, argv, given);
    if (given[HELP]) print_help();
    refuse_clashes(given);
    bool has_graphs = given[GRAPHS] || given[GRAPH];
    const report *mode = has_graphs ? &graph_report : &layer_report;
    if (given[POLICIES]) mode = &policy_report;
    if (given[SCALING]) mode = &scaling_report;
    options self = {.report = mode,
                    .subject = given[COMPILE]   ? COMPILING
                               : given[LAUNCH]  ? LAUNCHES
                               : given[CROWDED] ? CROWDS
                                                : RUNS,
                    .tsv = given[TSV],
                    .explain = given[EXPLAIN],
                    .rerun_losses = !given[QUICK],
                    .threads = parse_count("threads", given[THREADS], MAX_THREADS),
                    .method = choose_method(mode, given)};
    (has_graphs ? choose_graphs : choose_layers)(&self, given);
    if (given[ISA])
        self.compile.max_isa = (tp_isa)parse_word(
            (vocabulary){"isa", isa_word, TP_ISA_PORTABLE, TP_ISA_SVE}, given[ISA]);
    self.compile.layout_policy = (tp_layout_policy)parse_word(
        (vocabulary){"policy", policy_word, TP_POLICY_AUTO, TP_POLICY_AS_GIVEN},
        or_else(given[POLICY], "auto"));
    return self;
}
