/* Descriptors and graphs that must be refused. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/support/enums.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"

#define ROW(...) (&(tp_tensor){.rank = 3, .dims = {2, 3, 8}, __VA_ARGS__})
#define POOL(...) compile_pool(&SRC, &(tp_pooling){__VA_ARGS__})

static const tp_tensor SRC = {.rank = 3, .dims = {2, 3, 8}};

static tp_status compile_copy(const tp_tensor *src, const tp_tensor *as) {
    tp_graph *graph = create_graph();
    tp_output(graph, tp_input(graph, src), as);
    return compile_and_destroy(graph, NULL);
}

static tp_status compile_input(tp_tensor tensor) {
    cr_expect_eq(tp_tensor_bytes(&tensor), 0);
    return compile_copy(&tensor, NULL);
}

Test(bad_graph, inputs) {
    EXPECT_INVALID(compile_copy(NULL, NULL), "tensor");
    EXPECT_INVALID(compile_input((tp_tensor){.rank = 2, .dims = {1, 1}}), "rank");
    EXPECT_INVALID(compile_input((tp_tensor){.rank = 6, .dims = {1, 1, 1, 1, 1}}), "rank");
    EXPECT_INVALID(compile_input((tp_tensor){.rank = 3, .dims = {-1, 1, 1}}), "dims");
    EXPECT_INVALID(compile_input((tp_tensor){.rank = 3, .dims = {1, 1, 0}}), "dims");
    EXPECT_INVALID(compile_input(*ROW(.type = (tp_type)TPI_TYPES)), "type");
    EXPECT_INVALID(compile_input(*ROW(.type = (tp_type)-1)), "type");
    EXPECT_INVALID(compile_input(*ROW(.layout = TP_LAYOUT_ANY + 1)), "layout");
    EXPECT_INVALID(compile_input(*ROW(.reserved[3] = 1)), "reserved");
    cr_expect_eq(tp_tensor_bytes(NULL), 0);
}

Test(bad_graph, sizes_that_overflow) {
    const int64_t big = 1LL << 32;
    EXPECT_INVALID(compile_input((tp_tensor){.rank = 3, .dims = {big, big, 1}}), "dims");
    EXPECT_INVALID(compile_input((tp_tensor){.rank = 3, .dims = {1, 1, 1LL << 61}}), "dims");
    EXPECT_INVALID(
        compile_input((tp_tensor){.layout = TP_BLOCKED16, .rank = 3, .dims = {1, 1, 1LL << 58}}),
        "dims");
    EXPECT_INVALID(
        compile_input((tp_tensor){.layout = TP_BLOCKED8, .rank = 3, .dims = {1, INT64_MAX, 1}}),
        "dims");
    EXPECT_INVALID(compile_input(*ROW(.layout = TP_STRIDED, .strides = {1, 1, 1LL << 61})),
                   "strides");
    EXPECT_INVALID(POOL(.kernel = {INT64_MAX}, .dilation = {2}), "kernel|dilation");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_begin = {INT64_MAX}), "pad_begin");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_end = {INT64_MAX}), "pad_end");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_end = {INT64_MIN}), "pad_end|axis");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_end = {1LL << 61}), "pad_end|dims");
    tp_pooling taps = {.kernel = {big, big}, .pad_end = {big - 1, big - 1}};
    EXPECT_INVALID(compile_pool(&(tp_tensor){.rank = 4, .dims = {1, 1, 1, 1}}, &taps), "kernel");
}

Test(bad_graph, poolings) {
    EXPECT_INVALID(compile_pool(&SRC, NULL), "pooling");
    EXPECT_INVALID(POOL(.kernel = {0}), "kernel");
    EXPECT_INVALID(POOL(.kernel = {-2}), "kernel");
    EXPECT_INVALID(POOL(.kernel = {9}), "axis");
    EXPECT_INVALID(POOL(.kernel = {2}, .stride = {-1}), "stride");
    EXPECT_INVALID(POOL(.kernel = {2}, .dilation = {-1}), "dilation");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_begin = {-1}), "pad_begin");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_end = {-7}), "axis");
    EXPECT_INVALID(POOL(.kernel = {2}, .kind = TP_POOL_SUM + 1), "kind");
    EXPECT_INVALID(POOL(.kernel = {2}, .nan = TP_NAN_IGNORE + 1), "nan");
    EXPECT_INVALID(POOL(.kernel = {2}, .type = (tp_type)TPI_TYPES), "type");
    EXPECT_INVALID(POOL(.kernel = {2}, .window_rule = TP_WINDOW_ADAPTIVE + 1), "window_rule");
    EXPECT_INVALID(POOL(.kernel = {2}, .output_size = {4}), "output_size");
    EXPECT_INVALID(POOL(.kernel = {2}, .divisor = 2), "divisor");
    EXPECT_INVALID(POOL(.kernel = {2}, .p = 2), "p");
    EXPECT_INVALID(POOL(.kernel = {2}, .reserved[3] = 1), "reserved");
}

Test(bad_graph, outputs) {
    EXPECT_INVALID(compile_copy(&SRC, &(tp_tensor){.rank = 4, .dims = {2, 3, 8, 1}}), "rank");
    EXPECT_INVALID(compile_copy(&SRC, &(tp_tensor){.rank = 3, .dims = {2, 3, 7}}), "dims");
    EXPECT_INVALID(compile_copy(&SRC, &(tp_tensor){.type = (tp_type)TPI_TYPES}), "type");
    EXPECT_INVALID(compile_copy(&SRC, &(tp_tensor){.layout = TP_LAYOUT_ANY + 1}), "layout");
    EXPECT_INVALID(compile_copy(&SRC, &(tp_tensor){.reserved = {1}}), "reserved");
    EXPECT_INVALID(compile_and_destroy(create_graph(), NULL), "outputs?|tp_output");
}

static tp_status compile_eltwise(tp_eltwise_op op, float alpha, float beta) {
    tp_graph *graph = create_graph();
    tp_output(graph, tp_eltwise(graph, tp_input(graph, &SRC), op, alpha, beta), NULL);
    return compile_and_destroy(graph, NULL);
}

static tp_status compile_binary(const tp_tensor *b, tp_binary_op op) {
    tp_graph *graph = create_graph();
    tp_value a = tp_input(graph, &SRC);
    tp_output(graph, tp_binary(graph, a, tp_input(graph, b), op), NULL);
    return compile_and_destroy(graph, NULL);
}

Test(bad_graph, elementwise_nodes) {
    EXPECT_INVALID(compile_eltwise((tp_eltwise_op)TPI_ELTWISE_OPS, 0, 0), "op");
    EXPECT_INVALID(compile_eltwise((tp_eltwise_op)-1, 0, 0), "op");
    EXPECT_INVALID(compile_eltwise(TP_CLIP, 2, 1), "alpha");
    EXPECT_INVALID(compile_eltwise(TP_CLIP, 0, NAN), "beta");
    EXPECT_INVALID(compile_binary(&SRC, TP_ADD + TPI_BINARY_OPS), "op");
    EXPECT_INVALID(compile_binary(&SRC, (tp_binary_op)TP_POW), "op");
    EXPECT_INVALID(compile_binary(&(tp_tensor){.rank = 3, .dims = {2, 2, 8}}, TP_ADD), "dims");
    EXPECT_INVALID(compile_binary(&(tp_tensor){.rank = 3, .dims = {0, 3, 8}}, TP_ADD), "dims");
    EXPECT_INVALID(compile_binary(&(tp_tensor){.rank = 4, .dims = {2, 3, 8, 1}}, TP_ADD), "rank");
}

typedef enum { AS_SRC, AS_B, AS_OUTPUT } use;

static tp_status compile_using(tp_value stranger, use how) {
    tp_graph *graph = create_graph();
    tp_value own = tp_input(graph, &SRC);
    tp_output(graph, own, NULL);
    tp_value result = {1};
    if (how == AS_SRC) result = tp_pool(graph, stranger, &(tp_pooling){.kernel = {2}});
    if (how == AS_B) result = tp_binary(graph, own, stranger, TP_ADD);
    if (how == AS_OUTPUT) result = tp_output(graph, stranger, NULL);
    cr_expect_eq(result.id, 0);
    return compile_and_destroy(graph, NULL);
}

Test(bad_graph, values_that_are_not_the_graph_s) {
    tp_graph *living = create_graph();
    tp_graph *dead = create_graph();
    tp_value strangers[] = {tp_input(living, &SRC), tp_input(dead, &SRC), {0}, {UINT64_MAX}};
    tp_graph_destroy(dead);
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        EXPECT_INVALID(compile_using(strangers[i], AS_SRC), "src");
        EXPECT_INVALID(compile_using(strangers[i], AS_B), "b");
        EXPECT_INVALID(compile_using(strangers[i], AS_OUTPUT), "value");
    }
    tp_tensor untouched = {.rank = 77};
    EXPECT_INVALID(tp_describe(living, strangers[1], &untouched), "value");
    cr_expect_eq(untouched.rank, 77);
    EXPECT_INVALID(tp_describe(living, strangers[0], NULL), "tensor");
    tp_graph_destroy(living);
}

Test(bad_graph, the_first_error_is_kept) {
    tp_graph *graph = create_graph();
    tp_value src = tp_input(graph, &SRC);
    tp_pool(graph, src, &(tp_pooling){.kernel = {2}, .dilation = {-1}});
    tp_eltwise(graph, src, TP_CLIP, 2, 1);
    tp_output(graph, src, NULL);
    EXPECT_INVALID(compile_and_destroy(graph, NULL), "dilation");
    cr_expect_null(strstr(tp_last_error(), "alpha"));
}

static tp_status compile_with(tp_compile_options options) {
    tp_graph *graph = create_graph();
    tp_output(graph, tp_input(graph, &SRC), NULL);
    return compile_and_destroy(graph, &options);
}

Test(bad_graph, compile_options) {
    EXPECT_INVALID(compile_with((tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN + 1}),
                   "layout_policy");
    EXPECT_INVALID(compile_with((tp_compile_options){.max_isa = TP_ISA_SVE + 1}), "max_isa");
    EXPECT_INVALID(compile_with((tp_compile_options){.reserved[14] = 1}), "reserved");
    cr_expect_eq(compile_with((tp_compile_options){.tile_bytes = SIZE_MAX}), TP_OK);
}

Test(bad_graph, no_graph) {
    tp_value value = {1};
    tp_tensor tensor;
    cr_expect_eq(tp_input(NULL, &SRC).id, 0);
    cr_expect_eq(tp_pool(NULL, value, &(tp_pooling){.kernel = {2}}).id, 0);
    cr_expect_eq(tp_eltwise(NULL, value, TP_RELU, 0, 0).id, 0);
    cr_expect_eq(tp_binary(NULL, value, value, TP_ADD).id, 0);
    cr_expect_eq(tp_output(NULL, value, NULL).id, 0);
    EXPECT_INVALID(tp_graph_create(NULL), "graph");
    EXPECT_INVALID(tp_describe(NULL, value, &tensor), "graph");
    EXPECT_INVALID(compile_and_destroy(NULL, NULL), "graph");
}
