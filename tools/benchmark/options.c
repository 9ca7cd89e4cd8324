#include "tools/benchmark/options.h"

#include "tools/benchmark/argument.h"
#include "tools/benchmark/help.h"

#include <err.h>
#include <getopt.h>

enum { MAX_THREADS = 4096, MAX_SECONDS = 3600, MAX_LAYERS = 100000 };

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
static const char *window_layer_word(int value) { return window_layers[value].name; }
static const char *twins_word(int value) { return twin_kind_name((twin_kind)value); }

static const char *policy_word(int value) {
    static const char *const words[] = {"auto", "blocked8", "blocked16", "as_given"};
    return words[value];
}

// clang-format off
enum {
    LAYER, SHAPE, CORE, TYPE, LAYOUT, DIRECTION, THREADS, ISA, POLICY, QUICK, ALONE, SECONDS,
    EXPLAIN, TSV, HELP, GRAPHS, GRAPH, POLICIES, COMPILE, SCALING, LAUNCH, CROWDED,
    RANDOM, SEED, TWINS, PEERS, FLAGS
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
    [TWINS] = {"twins", .has_arg = 1},     [PEERS] = {"peers", .has_arg = 1},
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
        [TWINS] = (OF_RUNS & ~(1 << EXPLAIN)) | 1 << COMPILE | 1 << CROWDED | 1 << LAUNCH,
        [PEERS] = (OF_RUNS & ~(1 << EXPLAIN | 1 << ALONE)) | 1 << COMPILE | 1 << CROWDED |
                  1 << LAUNCH | 1 << TWINS | 1 << ISA,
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

typedef struct {
    const char *layers, *types, *layouts, *directions;
} filters;

static filters default_filters(twin_kind twins, const char *const given[FLAGS]) {
    const char *directions = given[QUICK] ? "fwd" : "*";
    if (twins == NARROW_TWINS) return (filters){"*", "bf16,f16,u8,f8*", "*", directions};
    if (twins == BATCH_TWINS)
        return (filters){"resnet_stem_b1,densenet_transition,resnet_head,yolo_sppf", "f32",
                         "ncsp,nspc", "fwd"};
    if (given[CROWDED]) return (filters){"resnet_stem_b1", "f32", "ncsp,nspc", "fwd"};
    if (twins || given[QUICK] || given[COMPILE]) return (filters){"*", "f32", "*", "fwd"};
    return (filters){"*", "f32,bf16,f16,u8", "*", "*"};
}

static void choose_layers(options *self, const char *const given[FLAGS]) {
    const filters usual = default_filters(self->twins, given);
    const bool has_windows = self->twins == WINDOW_TWINS;
    self->table = has_windows ? window_layers : model_layers;
    int layers = 0;
    while (self->table[layers].name) layers++;
    self->shape = given[SHAPE];
    self->core_only = given[CORE];
    self->random_count = parse_count("random", given[RANDOM], MAX_LAYERS);
    self->seed = (unsigned)parse_count("seed", or_else(given[SEED], "1"), INT32_MAX);
    self->layers = parse_list(
        (vocabulary){"layer", has_windows ? window_layer_word : layer_word, 0, layers - 1},
        or_else(given[LAYER], usual.layers));
    self->types = parse_list((vocabulary){"type", type_word, TP_F32, TP_U8},
                             or_else(given[TYPE], usual.types));
    self->layouts = parse_list((vocabulary){"layout", layout_word, TP_NCSP, TP_BLOCKED16},
                               or_else(given[LAYOUT], usual.layouts));
    self->directions = parse_list((vocabulary){"direction", direction_word, FORWARD, BACKWARD},
                                  or_else(given[DIRECTION], usual.directions));
}

static method choose_method(const report *mode, const char *const given[FLAGS]) {
    method chosen = given[QUICK] ? quick : thorough;
    if (given[SECONDS])
        chosen.turn_seconds =
            parse_positive("seconds", given[SECONDS], MAX_SECONDS) / chosen.rounds;
    const uint64_t peers =
        given[PEERS]
            ? parse_list((vocabulary){"peers", side_word, ONNXRUNTIME, PYTORCH}, given[PEERS])
            : 0;
    for (side_id id = 0; id < SIDES; id++)
        chosen.timed[id] =
            mode->timed[id] && !given[ALONE] && (!is_framework(id) || peers >> id & 1);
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
    if (given[TWINS]) mode = &twin_report;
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
    if (given[TWINS])
        self.twins = (twin_kind)parse_word(
            (vocabulary){"twins", twins_word, NARROW_TWINS, WINDOW_TWINS}, given[TWINS]);
    self.table = model_layers;
    (has_graphs ? choose_graphs : choose_layers)(&self, given);
    if (given[ISA])
        self.compile.max_isa = (tp_isa)parse_word(
            (vocabulary){"isa", isa_word, TP_ISA_PORTABLE, TP_ISA_SVE}, given[ISA]);
    self.compile.layout_policy = (tp_layout_policy)parse_word(
        (vocabulary){"policy", policy_word, TP_POLICY_AUTO, TP_POLICY_AS_GIVEN},
        or_else(given[POLICY], "auto"));
    return self;
}
