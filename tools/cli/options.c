#include "tools/cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "tables/types.h"
#include "tools/cli/fail.h"

enum { MAX_ISAS = 16, MAX_BORDERS = 16 };

/* parse_options fills these three. */
static choice types[TPI_TYPES], isas[MAX_ISAS + 1], borders[MAX_BORDERS + 1];

static const choice layouts[] = {
    {"ncsp", TP_NCSP}, {"nspc", TP_NSPC}, {"blocked8", TP_BLOCKED8}, {"blocked16", TP_BLOCKED16},
    {"nchw", TP_NCSP}, {"nhwc", TP_NSPC}, {"hw", TP_NCSP},           {"hwc", TP_NSPC},
    {"chw", TP_NCSP},  {"dhw", TP_NCSP},  {"dhwc", TP_NSPC},         {"cdhw", TP_NCSP},
    {NULL, 0},
};
static const choice kinds[] = {
    {"max", TP_POOL_MAX},
    {"min", TP_POOL_MIN},
    {"sum", TP_POOL_SUM},
    {"avg-include-pad", TP_POOL_AVG_INCLUDE_PAD},
    {"avg-exclude-pad", TP_POOL_AVG_EXCLUDE_PAD},
    {"lp", TP_POOL_LP},
    {"none", KIND_NONE},
    {NULL, 0},
};
static const choice windows[] = {
    {"padded", TP_WINDOW_PADDED},         {"same-upper", TP_WINDOW_SAME_UPPER},
    {"same-lower", TP_WINDOW_SAME_LOWER}, {"global", TP_WINDOW_GLOBAL},
    {"adaptive", TP_WINDOW_ADAPTIVE},     {NULL, 0},
};
static const choice nan_rules[] = {
    {"propagate", TP_NAN_PROPAGATE},
    {"ignore", TP_NAN_IGNORE},
    {NULL, 0},
};
static const choice policies[] = {
    {"auto", TP_POLICY_AUTO},
    {"blocked8", TP_POLICY_BLOCKED8},
    {"blocked16", TP_POLICY_BLOCKED16},
    {"as-given", TP_POLICY_AS_GIVEN},
    {NULL, 0},
};
static const choice formats[] = {
    {"text", TP_EXPLAIN_TEXT},
    {"graphviz", TP_EXPLAIN_GRAPHVIZ},
    {"programs", TP_EXPLAIN_PROGRAMS},
    {NULL, 0},
};

typedef enum {
    SWITCH,
    CHOICE,
    LAYOUT,
    INTEGER,
    POSITIVE,
    REAL,
    LENGTHS,
    TAPS,
    AXES,
    BOTH_PADS,
    POST_OP,
    GRAPH,
    PATH
} value_form;

static const char *const value_names[] = {
    [SWITCH] = "",    [CHOICE] = "NAME",  [LAYOUT] = "NAME", [INTEGER] = "N", [POSITIVE] = "X",
    [REAL] = "X",     [LENGTHS] = "AXES", [TAPS] = "TAPS",   [AXES] = "AXES", [BOTH_PADS] = "AXES",
    [POST_OP] = "OP", [GRAPH] = "NAME",   [PATH] = "FILE",
};

typedef struct {
    const char *name;
    const char *help;
    flag_group group;
    value_form form;
    size_t offset; /* of its field in options */
    const choice *choices;
    int64_t min, max;
} flag;

#define AT(field) .offset = offsetof(options, field)

static const flag flags[] = {
    {"dims", "generate the input: N, C and 1 to 3 spatial sizes, or a plain array's", GROUP_DATA,
     AXES, AT(dims)},
    {"type", "of generated input", GROUP_DATA, CHOICE, AT(type), types},
    {"layout", "of the input", GROUP_LAYOUT, LAYOUT, AT(layout), layouts},
    {"channels", "of a blocked file whose last block is not full", GROUP_DATA, INTEGER,
     AT(channels), .min = 1, .max = INT64_MAX},
    {"kind", "of pool", GROUP_GRAPH, CHOICE, AT(kind), kinds},
    {"kernel", "taps in a window", GROUP_POOL, AXES, AT(kernel), .min = 1},
    {"stride", "between windows (default 1)", GROUP_POOL, AXES, AT(stride), .min = 1},
    {"dilation", "between taps (default 1)", GROUP_POOL, AXES, AT(dilation), .min = 1},
    {"pad", "on both sides (default 0)", GROUP_POOL, BOTH_PADS, AT(pad_begin)},
    {"pad-begin", "before each axis", GROUP_POOL, AXES, AT(pad_begin)},
    {"pad-end", "after each axis", GROUP_POOL, AXES, AT(pad_end), .min = INT64_MIN},
    {"ceil", "round the number of windows up", GROUP_POOL, SWITCH, AT(ceil_mode)},
    {"window", "rule", GROUP_POOL, CHOICE, AT(window), windows},
    {"output-size", "for --window adaptive", GROUP_POOL, AXES, AT(output_size), .min = 1},
    {"border", "that fills the pads; with no pad or rule given, the size is kept", GROUP_POOL,
     CHOICE, AT(border), borders},
    {"border-value", "for --border constant (default 0)", GROUP_POOL, REAL, AT(border_value)},
    {"footprint", "of a max or a min: disk, ball, diamond or cross, or a file", GROUP_POOL, TAPS,
     AT(footprint)},
    {"weights", "in place of a pool: 1,2,1 along each axis, say, or a file", GROUP_POOL, TAPS,
     AT(weights)},
    {"sigma", "in place of a pool: a Gaussian, by default with --border symmetric", GROUP_POOL,
     LENGTHS, AT(sigma)},
    {"nan", "rule of any kind but lp", GROUP_POOL, CHOICE, AT(nan), nan_rules},
    {"divisor", "of an average, in place of its count of taps", GROUP_POOL, INTEGER, AT(divisor),
     .min = 1, .max = INT64_MAX},
    {"min-count", "of numbers in a window of an average or a sum, with --nan ignore", GROUP_POOL,
     INTEGER, AT(min_count), .min = 1, .max = INT64_MAX},
    {"p", "the power of --kind lp, up to inf (default 2)", GROUP_POOL, POSITIVE, AT(p)},
    {"pool-type", "of the pool's result and the ops after it (default: the input's)", GROUP_POOL,
     CHOICE, AT(pool_type), types},
    {"post", "an op to apply after the pool; repeat for a chain", GROUP_GRAPH, POST_OP,
     AT(post_ops)},
    {"out-type", "of the output (default: the pool's)", GROUP_GRAPH, CHOICE, AT(out_type), types},
    {"out-layout", "of the output (default: the input's)", GROUP_GRAPH, LAYOUT, AT(out_layout),
     layouts},
    {"graph", "to explain in place of an input and a pool: see below", GROUP_EXPLAIN, GRAPH,
     AT(graph)},
    {"format", "of the explanation", GROUP_EXPLAIN, CHOICE, AT(format), formats},
    {"policy", "layout to pool in", GROUP_PLAN, CHOICE, AT(policy), policies},
    {"isa", "cap", GROUP_PLAN, CHOICE, AT(isa), isas},
    {"no-fusion", "give every node its own pass over memory", GROUP_PLAN, SWITCH, AT(no_fusion)},
    {"no-jit", "generate no machine code; interpret the row programs", GROUP_PLAN, SWITCH,
     AT(no_jit)},
    {"tile-bytes", "that a tile should touch (default: from the caches)", GROUP_PLAN, INTEGER,
     AT(tile_bytes), .min = 1, .max = INT64_MAX},
    {"trace", "write a timeline of the tiles, for Perfetto", GROUP_RUN, PATH, AT(trace)},
    {"stats", "print each worker's node, tiles, steals and sleeps", GROUP_RUN, SWITCH, AT(stats)},
    {"threads", "to use (default: TILEPOOL_THREADS, or all allowed)", GROUP_ANY, INTEGER,
     AT(threads), .min = 1, .max = INT_MAX},
    {"help", "print this text", GROUP_ANY, SWITCH, AT(help)},
    {"version", "print the library's version", GROUP_ANY, SWITCH, AT(version)},
};

_Static_assert(COUNT(flags) <= 64, "options.given has a bit for each flag");

bool is_given(const options *parsed, const char *name) {
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (strcmp(flags[i].name, name) == 0) return parsed->given >> i & 1;
    }
    return false;
}

static void add_post_op(options *result, const char *text) {
    if (result->post_op_count == MAX_POST_OPS) {
        fail_usage("--post may be given at most %d times", MAX_POST_OPS);
    }
    result->post_ops[result->post_op_count++] = parse_post_op(text);
}

static const named_graph *parse_graph(const char *text) {
    choice names[NAMED_GRAPHS + 1] = {0};
    for (int i = 0; i < NAMED_GRAPHS; i++) names[i] = (choice){named_graphs[i].name, i};
    return &named_graphs[parse_choice("graph", text, names)];
}

static array_layout parse_layout(const char *name, const char *text) {
    array_layout layout = {.value = (tp_layout)parse_choice(name, text, layouts)};
    /* The names with "hw" in them list an array's axes. */
    for (const choice *c = layouts; c->name; c++) {
        if (strcasecmp(text, c->name) != 0 || !strstr(c->name, "hw")) continue;
        if (c->name[0] == 'n')
            layout.image_name = text;
        else
            layout.axes = c->name;
    }
    return layout;
}

static void apply(const flag *f, const char *text, options *result) {
    void *field = (char *)result + f->offset;
    result->last_flag[f->group] = f->name;
    result->given |= UINT64_C(1) << (f - flags);
    switch (f->form) {
    case SWITCH: *(bool *)field = true; break;
    case CHOICE: *(int *)field = parse_choice(f->name, text, f->choices); break;
    case LAYOUT: *(array_layout *)field = parse_layout(f->name, text); break;
    case INTEGER: *(int64_t *)field = parse_integer(f->name, text, f->min, f->max); break;
    case POSITIVE: *(float *)field = parse_positive(f->name, text); break;
    case REAL: *(double *)field = parse_real(f->name, text); break;
    case LENGTHS: *(real_list *)field = parse_lengths(f->name, text); break;
    case AXES: *(axis_list *)field = parse_axes(f->name, text, f->min); break;
    case BOTH_PADS: result->pad_begin = result->pad_end = parse_axes(f->name, text, 0); break;
    case GRAPH: result->graph = parse_graph(text); break;
    case TAPS:
    case PATH: *(const char **)field = text; break;
    case POST_OP: add_post_op(result, text); break;
    }
}

static void list_library_names(void) {
    choice *next = types;
    TPI_FOR_EACH_TYPE (type) *next++ = (choice){tp_type_name(type), (int)type};
    for (int border = 0; border < MAX_BORDERS; border++)
        borders[border] = (choice){tp_border_name((tp_border)border), border};
    for (int isa = 0; isa < MAX_ISAS; isa++) isas[isa] = (choice){tp_isa_name((tp_isa)isa), isa};
}

void parse_options(int argc, char **argv, options *result) {
    list_library_names();
    enum { FIRST_FLAG = UCHAR_MAX + 1 };
    struct option table[COUNT(flags) + 1] = {0};
    for (int i = 0; i < (int)COUNT(flags); i++) {
        int argument = flags[i].form == SWITCH ? no_argument : required_argument;
        table[i] = (struct option){flags[i].name, argument, NULL, FIRST_FLAG + i};
    }
    *result = (options){.layout.value = TP_NCSP};
    for (int found; (found = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        if (found >= FIRST_FLAG)
            apply(&flags[found - FIRST_FLAG], optarg, result);
        else if (found == 'h')
            result->help = true;
        else if (found == ':')
            fail_usage("%s needs a value", argv[optind - 1]);
        else if (optopt >= FIRST_FLAG)
            fail_usage("--%s takes no value", flags[optopt - FIRST_FLAG].name);
        else if (optopt != 0)
            fail_usage("-%c is not a flag", optopt);
        else
            fail_usage("%s is not a flag", argv[optind - 1]);
    }
    result->words = argv + optind;
    result->word_count = argc - optind;
}

static void print_flag(const flag *f) {
    enum { HELP_COLUMN = 22, LAST_COLUMN = 80 };
    int column = printf("  --%s %s", f->name, value_names[f->form]);
    column += printf("%*s%s", HELP_COLUMN - column, "", f->help);
    if (f->choices) {
        char names[256];
        list_choices(f->choices, names, sizeof names);
        if (column + (int)strlen(names) < LAST_COLUMN)
            printf(": %s", names);
        else
            printf(":\n%*s%s", HELP_COLUMN + 2, "", names);
    }
    printf("\n");
}

void print_help(void) {
    printf("Pools tensors on the CPU.\n\n"
           "  tilepool run [FLAG...] INPUT OUTPUT   pool one .npy file into another\n"
           "  tilepool run [FLAG...] INPUT          print the plan and its speed\n"
           "  tilepool explain [FLAG...] INPUT      print the plan\n"
           "  tilepool explain --graph NAME         print the plan of a real model's graph\n"
           "  tilepool info                         print the ISA, threads, nodes and caches\n\n"
           "INPUT is a .npy file, or --dims for generated data. A file named - is standard\n"
           "input or output. AXES is one number for all spatial axes, or one for each, as\n"
           "in 3x5. Where no default is named, it is the first choice. For example:\n\n"
           "  tilepool run --dims 32x64x112x112 --kernel 3 --stride 2 --pad 1\n"
           "  tilepool run --kernel 2 --stride 2 --post add:bias.npy --post relu x.npy y.npy\n"
           "  tilepool run --layout hw --kind min --footprint disk --kernel 7 x.npy y.npy\n"
           "  tilepool run --layout dhw --sigma 1x2x2 x.npy y.npy\n\n"
           "Flags:\n");
    for (size_t i = 0; i < COUNT(flags); i++) print_flag(&flags[i]);
    print_post_ops();
    printf("\nGraphs, in --layout ncsp or nspc:\n");
    for (int i = 0; i < NAMED_GRAPHS; i++)
        printf("  %-18s%s\n", named_graphs[i].name, named_graphs[i].summary);
}
