/* Each bad descriptor of a custom op is refused, with a message that names its field. */
#include <criterion/criterion.h>
#include <math.h>

#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

static const tp_tensor plain = {.rank = 4, .dims = {2, 3, 8, 8}};

static int never_runs(void *context, const tp_custom_call *call) {
    return (void)context, (void)call, 1;
}

/* The op has two operands: a plain one, and then one with this tensor and these needs. */
static tp_status try_both(tp_custom_op op, tp_tensor tensor, tp_operand needs) {
    tp_graph *graph = create_graph();
    op.run = never_runs;
    needs.value = tp_input(graph, &tensor);
    const tp_operand operands[] = {{.value = tp_input(graph, &plain)}, needs};
    tp_output(graph, tp_custom(graph, &op, operands, 2), NULL);
    return compile_and_destroy(graph, NULL);
}

#define TRY_OP(...) try_both((tp_custom_op){__VA_ARGS__}, plain, (tp_operand){0})
#define TRY_NEEDS(...) try_both((tp_custom_op){0}, plain, (tp_operand){__VA_ARGS__})
#define TRY_TENSOR(...) try_both((tp_custom_op){0}, (tp_tensor){__VA_ARGS__}, (tp_operand){0})

Test(refusals, of_the_op) {
    REQUIRE_OK(TRY_OP(.cycles_per_element = INFINITY));
    EXPECT_INVALID(TRY_OP(.name = "\xff"), "name");
    EXPECT_INVALID(TRY_OP(.context_bytes = 4), "context");
    EXPECT_STATUS(TRY_OP(.context = "", .context_bytes = SIZE_MAX), TP_UNSUPPORTED,
                  "context_bytes");
    EXPECT_STATUS(TRY_OP(.scratch_bytes = SIZE_MAX), TP_UNSUPPORTED, "scratch_bytes");
    EXPECT_INVALID(TRY_OP(.type = (tp_type)99), "type");
    EXPECT_INVALID(TRY_OP(.dims = {2, 3, 8}), "dims");
    EXPECT_INVALID(TRY_OP(.dims = {2, 3, 8, 8, 1}), "dims");
    EXPECT_INVALID(TRY_OP(.dims = {2, 5, 8, 8}), "whole_axes");
    EXPECT_INVALID(TRY_OP(.layouts = {TP_NCSP, [7] = (tp_layout)-1}), "layouts");
    EXPECT_INVALID(TRY_OP(.layouts = {TP_STRIDED}), "layouts");
    EXPECT_INVALID(TRY_OP(.whole_axes = 1U << 4), "whole_axes");
    EXPECT_STATUS(TRY_OP(.whole_axes = 1), TP_UNSUPPORTED, "whole_axes");
    EXPECT_INVALID(TRY_OP(.cycles_per_element = -1), "cycles_per_element");
    EXPECT_INVALID(TRY_OP(.cycles_per_element = NAN), "cycles_per_element");
    EXPECT_INVALID(TRY_OP(.reserved[15] = 1), "reserved");
}

Test(refusals, of_an_operand) {
    REQUIRE_OK(TRY_NEEDS(.before[2] = TP_MAX_TENSOR_BYTES, .after[3] = TP_MAX_TENSOR_BYTES));
    EXPECT_INVALID(TRY_NEEDS(.whole_axes = 1U << 4), "whole_axes");
    EXPECT_INVALID(TRY_NEEDS(.whole_axes = 1U << 2, .before[2] = 1), "whole");
    EXPECT_INVALID(TRY_NEEDS(.after[4] = 1), "rank");
    EXPECT_INVALID(TRY_NEEDS(.stride[2] = -1), "stride");
    EXPECT_INVALID(TRY_NEEDS(.stride[2] = INT64_MAX / 8), "stride");
    EXPECT_INVALID(TRY_NEEDS(.upsampling[2] = -1), "upsampling");
    EXPECT_INVALID(TRY_NEEDS(.before[2] = INT64_MIN), "before");
    EXPECT_INVALID(TRY_NEEDS(.before[2] = -2, .after[2] = 1), "after");
    EXPECT_INVALID(TRY_NEEDS(.before[2] = -1), "before");
    EXPECT_INVALID(TRY_NEEDS(.after[2] = INT64_MAX), "after");
    EXPECT_STATUS(TRY_NEEDS(.after[0] = 1), TP_UNSUPPORTED, "whole");
    EXPECT_INVALID(TRY_NEEDS(.layout = TP_STRIDED), "layout");
    EXPECT_INVALID(TRY_NEEDS(.reserved[7] = 1), "operands\\[1]\\.reserved");
    REQUIRE_OK(TRY_TENSOR(.rank = 4, .dims = {1, 3, 1, 1}));
    EXPECT_INVALID(TRY_TENSOR(.rank = 3, .dims = {2, 3, 8}), "rank");
    EXPECT_INVALID(TRY_TENSOR(.rank = 4, .dims = {2, 3, 8, 9}), "whole_axes");
    EXPECT_INVALID(TRY_TENSOR(.rank = 4, .dims = {2, 3, 8, 4}), "upsampling");
    EXPECT_INVALID(TRY_TENSOR(.rank = 4, .dims = {4, 3, 8, 8}), "whole_axes$");
    EXPECT_STATUS(TRY_TENSOR(.rank = 4, .dims = {2, 0, 8, 8}), TP_UNSUPPORTED, "empty");
}

static tp_status try_call(const tp_custom_op *op, bool has_operands, bool has_values,
                          size_t count) {
    tp_graph *graph = create_graph();
    tp_operand operands[TP_MAX_OPERANDS + 1] = {0};
    for (size_t i = 0; has_values && i < count; i++) operands[i].value = tp_input(graph, &plain);
    tp_output(graph, tp_custom(graph, op, has_operands ? operands : NULL, count), NULL);
    return compile_and_destroy(graph, NULL);
}

Test(refusals, of_the_call) {
    const tp_custom_op op = {.run = never_runs};
    REQUIRE_OK(try_call(&op, true, true, TP_MAX_OPERANDS));
    EXPECT_STATUS(try_call(&op, true, true, TP_MAX_OPERANDS + 1), TP_UNSUPPORTED,
                  "TP_MAX_OPERANDS");
    EXPECT_INVALID(try_call(&op, true, true, 0), "count");
    EXPECT_INVALID(try_call(&op, true, false, 1), "operands");
    EXPECT_INVALID(try_call(&op, false, true, 1), "operands");
    EXPECT_INVALID(try_call(NULL, true, true, 1), "op");
    EXPECT_INVALID(try_call(&(tp_custom_op){0}, true, true, 1), "run");
    cr_expect_eq(tp_custom(NULL, &op, NULL, 1).id, 0);
}

Test(refusals, an_empty_result_is_none_and_calls_nothing) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {0, 3, 8}});
    const tp_value y =
        tp_custom(graph, &(tp_custom_op){.run = never_runs}, &(tp_operand){.value = x}, 1);
    const tp_binding bindings[] = {{.value = x}, {.value = tp_output(graph, y, NULL)}};
    tp_plan *plan = NULL;
    REQUIRE_OK(tp_compile(test_device(), graph, NULL, &plan));
    REQUIRE_OK(tp_run(plan, bindings, 2));
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}
