/* The command line. */
#ifndef TILEPOOL_CLI_OPTIONS_H
#define TILEPOOL_CLI_OPTIONS_H

#include "tilepool.h"
#include "tools/cli/array.h"
#include "tools/cli/parse.h"
#include "tools/cli/post_op.h"
#include "tools/graphs/graphs.h"

enum { MAX_POST_OPS = 64, KIND_NONE = -1 };

/* Flags come in groups, so that a command can refuse those that it would ignore. */
typedef enum {
    GROUP_DATA,
    GROUP_POOL,
    GROUP_GRAPH,
    GROUP_LAYOUT,
    GROUP_EXPLAIN,
    GROUP_PLAN,
    GROUP_RUN,
    GROUP_ANY,
    GROUPS
} flag_group;

/* Zero means "not given", and is the library's default too. An int holds a value of the header's
 * enum of that name. */
typedef struct {
    axis_list dims;
    int type;
    array_layout layout;
    int64_t channels;

    axis_list kernel, stride, dilation, pad_begin, pad_end, output_size;
    bool ceil_mode;
    int window, nan, pool_type;
    int64_t divisor, min_count;
    float p;
    int border;
    double border_value;
    const char *footprint, *weights;
    real_list sigma;

    int kind;
    post_op post_ops[MAX_POST_OPS];
    int post_op_count;
    int out_type;
    array_layout out_layout;

    const named_graph *graph;
    int format;

    int policy, isa;
    bool no_fusion, no_jit;
    int64_t tile_bytes;

    const char *trace;
    bool stats;

    int64_t threads;
    bool help, version;

    const char *last_flag[GROUPS]; /* of each group; NULL if none was given */
    uint64_t given;                /* a bit for each flag: see is_given */
    char **words;                  /* the command, then its files */
    int word_count;
} options;

void parse_options(int argc, char **argv, options *result);

/* `name` is a flag's, without its dashes. */
bool is_given(const options *parsed, const char *name);

void print_help(void);

#endif
