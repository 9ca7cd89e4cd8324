/* Bad concats, slices, names, gradient requests and workspaces. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "tests/support/refusal.h"
#include "tests/support/suite.h"

static tp_graph *graph;

static tp_value input(tp_type type, int64_t channels, int64_t width) {
    return tp_input(graph, &(tp_tensor){.type = type, .rank = 3, .dims = {2, channels, width}});
}

static tp_value fresh_input(void) {
    graph = create_graph();
    return input(TP_F32, 3, 8);
}

static tp_status finish(tp_value result) {
    tp_output(graph, result, NULL);
    return compile_and_destroy(graph, NULL);
}

static tp_status concat_with(tp_type type, int64_t channels, int64_t width, int axis) {
    tp_value parts[] = {fresh_input(), {0}};
    parts[1] = input(type, channels, width);
    return finish(tp_concat(graph, parts, 2, axis));
}

Test(bad_parts, concat) {
    cr_expect_eq(concat_with(TP_F32, 0, 8, 1), TP_OK);
    EXPECT_INVALID(concat_with(TP_F16, 3, 8, 1), "type");
    EXPECT_INVALID(concat_with(TP_F32, 3, 7, 1), "dims");
    EXPECT_INVALID(concat_with(TP_F32, 3, 8, 3), "axis");
    EXPECT_INVALID(concat_with(TP_F32, 3, 8, -1), "axis");
    tp_value x = fresh_input();
    EXPECT_INVALID(finish(tp_concat(graph, &x, 0, 1)), "count");
    fresh_input();
    EXPECT_INVALID(finish(tp_concat(graph, NULL, 1, 1)), "parts");
    fresh_input();
    EXPECT_INVALID(finish(tp_concat(graph, &x, 1, 1)), "another");
    fresh_input();
    x = input(TP_U8, 1, TP_MAX_TENSOR_BYTES / 4);
    EXPECT_STATUS(finish(tp_concat(graph, (tp_value[]){x, x, x, x}, 4, 2)), TP_UNSUPPORTED,
                  "TP_MAX_TENSOR_BYTES");
}

static tp_status slice(int axis, int64_t begin, int64_t end) {
    tp_value x = fresh_input();
    return finish(tp_slice(graph, x, axis, begin, end));
}

Test(bad_parts, slice) {
    cr_expect_eq(slice(1, 3, 3), TP_OK);
    EXPECT_INVALID(slice(3, 0, 1), "axis");
    EXPECT_INVALID(slice(1, -1, 2), "begin");
    EXPECT_INVALID(slice(1, 2, 1), "end");
    EXPECT_INVALID(slice(2, 0, 9), "end");
    EXPECT_INVALID(slice(2, 4, 4), "end");
}

static tp_status name(const char *text) {
    tp_value x = fresh_input();
    return finish(tp_name(graph, x, text));
}

Test(bad_parts, name) {
    cr_expect_eq(name("\xc3\xa9\xe2\x82\xac\xf0\x9f\x8c\x8a"), TP_OK);
    EXPECT_INVALID(name(NULL), "name");
    static const char *const broken[] = {"\xff",     "a\x80",        "\xc3",
                                         "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(broken); i++) EXPECT_INVALID(name(broken[i]), "name");
}

Test(bad_parts, skip_passes) {
    tp_value x = fresh_input();
    tp_output(graph, x, NULL);
    EXPECT_INVALID(compile_and_destroy(graph, &(tp_compile_options){.skip_passes = 1U << 20}),
                   "skip_passes");
}

/* The failure stays in the graph, and leaves no gradient. */
static tp_status differentiate(tp_gradient_request request) {
    tp_value gradient = {1};
    const tp_status status = tp_gradients(graph, &request, &gradient);
    cr_expect(gradient.id <= 1);
    cr_expect_eq(compile_and_destroy(graph, NULL), status);
    return status;
}

Test(bad_parts, gradients) {
    tp_value x = fresh_input(), other = input(TP_S8, 3, 8);
    EXPECT_INVALID(differentiate((tp_gradient_request){&x, NULL, 1, &other, .input_count = 1}),
                   "inputs");
    x = fresh_input(), other = input(TP_F32, 3, 7);
    EXPECT_INVALID(differentiate((tp_gradient_request){&x, &other, 1, &x, .input_count = 1}),
                   "output_gradients");
    x = fresh_input();
    EXPECT_INVALID(differentiate((tp_gradient_request){&other, NULL, 1, &x, .input_count = 1}),
                   "outputs");
    x = fresh_input();
    EXPECT_INVALID(differentiate((tp_gradient_request){NULL, NULL, 1, &x, .input_count = 1}),
                   "outputs");
    x = fresh_input();
    EXPECT_INVALID(differentiate((tp_gradient_request){&x, NULL, 1, &x, 1, .reserved = {1}}),
                   "reserved");
    tp_graph *backward = create_graph();
    x = fresh_input();
    EXPECT_INVALID(differentiate((tp_gradient_request){&x, &x, 1, &x, 1, .backward = backward}),
                   "output_gradients");
    EXPECT_INVALID(compile_and_destroy(backward, NULL), "output_gradients");
    EXPECT_INVALID(tp_gradients(NULL, NULL, NULL), "graph");
    tp_value stale = x = fresh_input();
    tp_input(graph, NULL);
    EXPECT_INVALID(
        tp_gradients(graph, &(tp_gradient_request){&x, NULL, 1, &x, .input_count = 1}, &stale),
        "tensor");
    cr_expect_eq(stale.id, 0);
    tp_graph_destroy(graph);
}

Test(bad_parts, workspace) {
    tp_value x = fresh_input(), y = tp_output(graph, x, NULL);
    tp_plan *plan = NULL;
    tp_plan_info info = {0};
    cr_assert(!tp_compile(test_device(), graph, NULL, &plan) && !tp_plan_query(plan, &info));
    float *memory = calloc(1, info.workspace_bytes + 2 * sizeof(float[48]));
    cr_assert_not_null(memory);
    memory[0] = 7;
    const tp_binding lent = {tp_plan_workspace(plan), memory + 96, .bytes = info.workspace_bytes};
    tp_binding bindings[] = {{x, memory, .bytes = sizeof(float[48])},
                             {y, memory + 48, .bytes = sizeof(float[48])},
                             lent,
                             lent};
    EXPECT_INVALID(tp_run(plan, bindings, 4), "twice");
    bindings[2].bytes--;
    EXPECT_INVALID(tp_run(plan, bindings, 3), "bytes");
    bindings[2] = (tp_binding){lent.value, memory + 95, .bytes = lent.bytes};
    EXPECT_INVALID(tp_run(plan, bindings, 3), "overlaps");
    bindings[2].data = NULL;
    EXPECT_INVALID(tp_run(plan, bindings, 3), "data");
    cr_expect_eq(memory[48], 0);
    bindings[2] = lent;
    cr_expect(tp_run(plan, bindings, 3) == TP_OK && memory[48] == 7);
    free(memory);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}
