/* Gradients through y = k a b as a custom op, whose gradients are the same op again. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

enum { WIDTH = 40, MAX_BINDINGS = 8 };

static const tp_tensor row = {.rank = 3, .dims = {1, 1, WIDTH}};

static int multiply(void *context, const tp_custom_call *call) {
    const float *a = call->operands[0].data, *b = call->operands[1].data;
    float *y = call->result->data;
    for (int64_t i = 0; i < call->result->end[2] - call->result->begin[2]; i++)
        y[i] = *(const float *)context * a[i] * b[i];
    return 0;
}

static tp_custom_gradient differentiate_product;

static tp_value product(tp_graph *graph, float k, tp_value a, tp_value b) {
    const tp_custom_op op = {"product", multiply, differentiate_product, &k,
                             .context_bytes = sizeof k};
    return tp_custom(graph, &op, (tp_operand[]){{.value = a}, {.value = b}}, 2);
}

static tp_value differentiate_product(void *context, tp_graph *graph, const tp_forward *forward,
                                      tp_value gradient, int operand) {
    const tp_value other = tp_name(graph, tp_forward_operand(forward, 1 - operand), "other");
    return product(graph, *(const float *)context, gradient, other);
}

static tp_value gradient_of(tp_graph *graph, tp_value y, tp_value x, tp_graph *backward,
                            tp_saving saving) {
    tp_value gradient;
    tp_gradients(graph, &(tp_gradient_request){&y, NULL, 1, &x, 1, backward, .saving = saving},
                 &gradient);
    return gradient;
}

typedef struct {
    tp_binding at[MAX_BINDINGS];
    size_t count;
} binding_list;

static void bind(binding_list *list, tp_value value, void *data) {
    cr_assert_lt(list->count, MAX_BINDINGS);
    list->at[list->count++] = (tp_binding){value, data, .bytes = WIDTH * sizeof(float)};
}

static void run_and_destroy(tp_graph *graph, const binding_list *list) {
    tp_plan *plan = NULL;
    REQUIRE_OK(tp_compile(test_device(), graph, NULL, &plan));
    tp_graph_destroy(graph);
    REQUIRE_OK(tp_run(plan, list->at, list->count));
    tp_plan_destroy(plan);
}

static float x_data[WIDTH];

static void fill_x(void) {
    for (int i = 0; i < WIDTH; i++) x_data[i] = (float)i - 9;
}

TestSuite(gradients, .init = fill_x);

/* It is 6 x^3. */
static tp_value cubic(tp_graph *graph, tp_value x) {
    return product(graph, 2, product(graph, 3, x, x), x);
}

Test(gradients, of_the_first_and_second_order) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &row),
                   first = gradient_of(graph, cubic(graph, x), x, NULL, 0);
    float slopes[WIDTH], curvatures[WIDTH];
    binding_list list = {0};
    bind(&list, x, x_data);
    bind(&list, tp_output(graph, first, NULL), slopes);
    bind(&list, tp_output(graph, gradient_of(graph, first, x, NULL, 0), NULL), curvatures);
    run_and_destroy(graph, &list);
    for (int i = 0; i < WIDTH; i++) {
        cr_expect_eq(slopes[i], 18 * x_data[i] * x_data[i]);
        cr_expect_eq(curvatures[i], 36 * x_data[i]);
    }
}

/* The forward graph and its plan are gone before the backward graph is compiled. */
Test(gradients, in_a_graph_of_their_own_however_values_are_saved) {
    for (tp_saving saving = TP_SAVE_ALL; saving <= TP_SAVE_NONE; saving++) {
        tp_graph *graph = create_graph(), *backward = create_graph();
        const tp_value x = tp_input(graph, &row), y = tp_output(graph, cubic(graph, x), NULL);
        float y_data[WIDTH], slopes[WIDTH], kept[MAX_BINDINGS][WIDTH];
        binding_list forth = {0}, back = {0};
        bind(&forth, x, x_data), bind(&forth, y, y_data);
        bind(&back, tp_output(backward, gradient_of(graph, y, x, backward, saving), NULL), slopes);
        tp_saved_value saved[MAX_BINDINGS];
        size_t count;
        REQUIRE_OK(tp_saved_values(backward, saved, MAX_BINDINGS, &count));
        if (saving != TP_SAVE_BY_COST) cr_expect_eq(count, saving == TP_SAVE_ALL ? 2 : 1);
        for (size_t i = 0; i < count; i++) {
            if (saved[i].is_new_output) bind(&forth, saved[i].forward, kept[i]);
            bind(&back, saved[i].backward, saved[i].forward.id == x.id ? x_data : kept[i]);
        }
        run_and_destroy(graph, &forth);
        run_and_destroy(backward, &back);
        for (int i = 0; i < WIDTH; i++) cr_expect_eq(slopes[i], 18 * x_data[i] * x_data[i]);
    }
}

/* The derivative of k a b by a is the result over a. */
static tp_value divide_result(void *context, tp_graph *graph, const tp_forward *forward,
                              tp_value gradient, int operand) {
    (void)context;
    cr_expect_eq(operand, 0);
    const tp_value scaled = tp_binary(graph, gradient, tp_forward_result(forward), TP_MUL);
    return tp_binary(graph, scaled, tp_forward_operand(forward, 0), TP_DIV);
}

Test(gradients, skip_an_operand_that_stops_them) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &row);
    const tp_custom_op op = {.run = multiply, .gradient = divide_result, .context = &(float){5}};
    const tp_value y = tp_custom(
        graph, &op, (tp_operand[]){{.value = x}, {.value = x, .stops_gradient = true}}, 2);
    float slopes[WIDTH];
    binding_list list = {0};
    bind(&list, x, x_data);
    bind(&list, tp_output(graph, gradient_of(graph, y, x, NULL, 0), NULL), slopes);
    run_and_destroy(graph, &list);
    for (int i = 0; i < WIDTH; i++) cr_expect(x_data[i] == 0 || slopes[i] == 5 * x_data[i]);
}

typedef enum {
    NO_FUNCTION,
    NO_VALUE,
    FOREIGN,
    SHORT,
    INTEGER,
    NEW_INPUT,
    NEW_OUTPUT,
    NO_SUCH_OPERAND,
    BAD_CALL
} mistake;

static tp_value make_mistake(void *context, tp_graph *graph, const tp_forward *forward,
                             tp_value gradient, int operand) {
    tp_forward_operand(forward, operand);
    switch (*(const mistake *)context) {
    case NO_FUNCTION:
    case NO_VALUE: break;
    case FOREIGN: return (tp_value){UINT64_MAX};
    case SHORT: return tp_slice(graph, gradient, 2, 0, 1);
    case INTEGER: return tp_convert(graph, gradient, TP_S32, 0);
    case NEW_INPUT: return tp_input(graph, &row);
    case NEW_OUTPUT: return tp_output(graph, gradient, NULL);
    case NO_SUCH_OPERAND: return tp_forward_operand(forward, 1);
    case BAD_CALL: return tp_slice(graph, gradient, 9, 0, 1);
    }
    return (tp_value){0};
}

/* Both graphs must keep the failure. A saving of -1 stands for one graph. */
static tp_status try_mistake(mistake made, int saving) {
    tp_graph *graph = create_graph(), *backward = saving < 0 ? NULL : create_graph();
    const tp_custom_op op = {"faulty", multiply, made == NO_FUNCTION ? NULL : make_mistake,
                             .context = &made};
    const tp_value x = tp_input(graph, &row);
    const tp_value y = tp_output(graph, tp_custom(graph, &op, &(tp_operand){.value = x}, 1), NULL);
    cr_expect_eq(gradient_of(graph, y, x, backward, saving < 0 ? 0 : (tp_saving)saving).id, 0);
    const tp_status status = compile_and_destroy(graph, NULL);
    if (backward) cr_expect_eq(compile_and_destroy(backward, NULL), status);
    return status;
}

Test(gradients, a_mistake_in_one_is_named) {
    for (int saving = -1; saving <= TP_SAVE_NONE; saving++) {
        EXPECT_STATUS(try_mistake(NO_FUNCTION, saving), TP_UNSUPPORTED, "faulty");
        EXPECT_STATUS(try_mistake(NO_VALUE, saving), TP_UNSUPPORTED, "faulty");
        EXPECT_INVALID(try_mistake(FOREIGN, saving), "another");
        EXPECT_INVALID(try_mistake(SHORT, saving), "dims");
        EXPECT_INVALID(try_mistake(INTEGER, saving), "s32");
        EXPECT_INVALID(try_mistake(NEW_INPUT, saving), "input");
        EXPECT_INVALID(try_mistake(NEW_OUTPUT, saving), "output");
        EXPECT_INVALID(try_mistake(NO_SUCH_OPERAND, saving), "tp_forward_operand");
        EXPECT_INVALID(try_mistake(BAD_CALL, saving), "axis");
        EXPECT_INVALID(try_mistake(BAD_CALL, saving), "faulty");
    }
    cr_expect_eq(tp_forward_operand(NULL, 0).id, 0);
    cr_expect_eq(tp_forward_result(NULL).id, 0);
}

static void *allocate_but_once(void *countdown, size_t bytes, size_t alignment) {
    (void)alignment;
    return (*(int *)countdown)-- == 0 ? NULL : aligned_alloc(64, (bytes + 63) / 64 * 64);
}

static void release(void *context, void *block) { (void)context, free(block); }

/* The chain is so long that the forward graph must grow to take its saved values. */
Test(gradients, a_lack_of_memory_stays_in_both_graphs) {
    static int countdown = -1;
    REQUIRE_OK(
        tp_set_allocator(&(tp_allocator){allocate_but_once, release, .context = &countdown}));
    for (int fault = 0; countdown < 0; fault++) {
        tp_graph *graph = create_graph(), *backward = create_graph();
        const tp_value x = tp_input(graph, &row);
        tp_value y = x;
        for (int i = 0; i < 20; i++) y = product(graph, 1, y, y);
        countdown = fault;
        const tp_status expected =
            gradient_of(graph, y, x, backward, TP_SAVE_ALL).id ? TP_OK : TP_OUT_OF_MEMORY;
        size_t count;
        cr_expect_eq(tp_saved_values(graph, NULL, 0, &count), expected, "%s", tp_last_error());
        cr_expect_eq(tp_saved_values(backward, NULL, 0, &count), expected, "%s", tp_last_error());
        tp_graph_destroy(graph), tp_graph_destroy(backward);
    }
    REQUIRE_OK(tp_set_allocator(NULL));
}

Test(gradients, a_halo_cannot_be_cut_from_a_custom_op) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &row);
    tp_halo_info halo;
    REQUIRE_OK(tp_halo(graph, cubic(graph, x), x, &halo));
    cr_expect(halo.is_whole[0] && halo.is_whole[1] && halo.is_whole[2]);
    tp_graph_destroy(graph);
}
