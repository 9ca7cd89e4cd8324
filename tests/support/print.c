/* A scenario as text, for failure messages. */
#include <inttypes.h>

#include "tests/support/enums.h"
#include "tests/support/scenario.h"

#define PRINT(...) (void)fprintf(file, __VA_ARGS__)

static const struct {
    const char *name;
    int operands;
} OPS[] = {
    [REF_INPUT] = {"input", 0},
    [REF_POOL] = {"pool", 1},
    [REF_POOL_WITH_INDICES] = {"pool_with_indices", 1},
    [REF_INDICES] = {"indices", 1},
    [REF_BACKWARD] = {"pool_backward", 2},
    [REF_UNPOOL] = {"unpool", 2},
    [REF_ELTWISE] = {"eltwise", 1},
    [REF_BINARY] = {"binary", 2},
    [REF_SELECT] = {"select", 3},
    [REF_CONVERT] = {"convert", 1},
    [REF_QUANTIZE] = {"quantize", 3},
    [REF_DEQUANTIZE] = {"dequantize", 3},
    [REF_CONCAT] = {"concat", 3},
    [REF_SLICE] = {"slice", 1},
    [REF_OUTPUT] = {"output", 1},
};

static const char *const KINDS[] = {"max", "avg_include_pad", "avg_exclude_pad", "lp", "min",
                                    "sum"};
static const char *const WINDOWS[] = {"padded", "same_upper", "same_lower", "global", "adaptive"};
static const char *const FORMATS[] = {"window", "plane", "tensor", "tensor_reversed"};
static const char *const POLICIES[] = {"auto", "blocked8", "blocked16", "as_given"};

static void print_list(FILE *file, const char *name, const int64_t *list, int count) {
    PRINT(" %s ", name);
    for (int i = 0; i < count; i++) PRINT("%s%" PRId64, i ? "x" : "", list[i]);
}

static void print_pooling(FILE *file, const tp_pooling *pooling, int axes) {
    PRINT(" %s %s", KINDS[pooling->kind], WINDOWS[pooling->window_rule]);
    print_list(file, "kernel", pooling->kernel, axes);
    print_list(file, "stride", pooling->stride, axes);
    print_list(file, "dilation", pooling->dilation, axes);
    print_list(file, "pad_begin", pooling->pad_begin, axes);
    print_list(file, "pad_end", pooling->pad_end, axes);
    if (pooling->output_size[0]) print_list(file, "output_size", pooling->output_size, axes);
    if (pooling->ceil_mode) PRINT(" ceil_mode");
    if (pooling->nan) PRINT(" nan_ignore");
    if (pooling->divisor) PRINT(" divisor %" PRId64, pooling->divisor);
    if (pooling->min_count) PRINT(" min_count %" PRId64, pooling->min_count);
    if (pooling->p != 0) PRINT(" p %.9g", pooling->p);
}

static void print_node(FILE *file, const ref_node *node, const tp_tensor *shape) {
    PRINT("%s", OPS[node->op].name);
    for (int i = 0; i < OPS[node->op].operands; i++) PRINT(" %%%d", node->operands[i]);
    if (node->op >= REF_POOL && node->op <= REF_UNPOOL && node->op != REF_INDICES)
        print_pooling(file, &node->pooling, shape->rank - 2);
    if (node->op >= REF_INDICES && node->op <= REF_UNPOOL)
        PRINT(" format %s", FORMATS[node->format]);
    if (node->op == REF_ELTWISE)
        PRINT(" %s alpha %.9g beta %.9g", tpi_eltwise_info_of(node->eltwise)->name, node->alpha,
              node->beta);
    if (node->op == REF_BINARY) PRINT(" %s", tpi_binary_info_of(node->binary)->name);
    if (node->op == REF_CONCAT || node->op == REF_SLICE) PRINT(" axis %d", node->axis);
    if (node->op == REF_SLICE) PRINT(" from %" PRId64, node->begin);
    if (node->overflow) PRINT(" saturate");
    print_list(file, "->", shape->dims, shape->rank);
    PRINT(" %s", tp_type_name(shape->type));
    if (is_bound(node)) PRINT(" %s", tp_layout_name(node->tensor.layout));
    if (node->tensor.layout == TP_STRIDED)
        print_list(file, "by", node->tensor.strides, shape->rank);
}

void scenario_print(const scenario *s, FILE *file) {
    PRINT("TILEPOOL_TEST_SEED=%" PRIu64 ": isa %s, policy %s, tile_bytes %zu, skip_passes %" PRIu64
          "%s%s\n",
          s->seed, tp_isa_name(s->options.max_isa), POLICIES[s->options.layout_policy],
          s->options.tile_bytes, s->options.skip_passes, s->options.no_fusion ? ", no_fusion" : "",
          s->options.no_jit ? ", no_jit" : "");
    for (int i = 0; i < s->count; i++) {
        PRINT("  %%%d = ", i);
        print_node(file, &s->nodes[i], &s->values[i].shape);
        PRINT("\n");
    }
}
