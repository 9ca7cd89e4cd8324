#include "tests/support/trial.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/draw.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

void trial_require(const trial *t, bool ok, const char *problem) {
    if (ok) return;
    static char report[32768];
    FILE *file = fmemopen(report, sizeof report, "w");
    REQUIRE(file, "%s", problem);
    (void)fprintf(file, "%s\n", problem);
    scenario_print(t->scenario, file);
    (void)fclose(file);
    size_t used = strlen(report);
    if (t->plan)
        tp_plan_explain(t->plan, TP_EXPLAIN_TEXT, report + used, sizeof report - used, NULL);
    fail_test("%s", report);
}

static void require_ok(const trial *t, tp_status status) {
    trial_require(t, status == TP_OK, tp_last_error());
}

static bool is_output(const trial *t, size_t i) {
    return t->scenario->nodes[t->nodes[i]].op == REF_OUTPUT;
}

/* The scenario's own tensor, taking from the plan only a layout that was left open. */
static tp_tensor bound_tensor(const trial *t, size_t i) {
    tp_tensor described = {0};
    require_ok(t, tp_plan_describe(t->plan, t->bindings[i].value, &described));
    const tp_tensor *asked = &t->scenario->nodes[t->nodes[i]].tensor;
    tp_tensor tensor = shape_of(t->scenario, t->nodes[i]);
    bool open = asked->layout == TP_LAYOUT_AUTO || asked->layout == TP_LAYOUT_ANY;
    tensor.layout = open ? described.layout : asked->layout;
    memcpy(tensor.strides, asked->strides, sizeof tensor.strides);
    bool same = described.type == tensor.type && described.rank == tensor.rank &&
                !memcmp(described.dims, tensor.dims, (size_t)tensor.rank * sizeof *tensor.dims);
    trial_require(t, same, "the plan describes another type or shape");
    trial_require(t,
                  open ? tensor.layout >= TP_NCSP && tensor.layout <= TP_BLOCKED16
                       : described.layout == tensor.layout,
                  "the plan describes another layout");
    return tensor;
}

static void bind_buffers(trial *t) {
    for (size_t i = 0; i < t->count; i++) {
        tp_tensor tensor = bound_tensor(t, i);
        buffer *b = &t->buffers[i];
        *b = buffer_create(&tensor, RANDOM_PICK(&t->scenario->random, buffer_placement, AGAINST_END,
                                                AGAINST_END, AGAINST_START, ELEMENT_ALIGNED));
        trial_require(t, tp_tensor_bytes(&tensor) == b->bytes, "tp_tensor_bytes is wrong");
        t->bindings[i].data = b->bytes ? b->data : NULL;
        t->bindings[i].bytes = b->bytes;
        if (is_output(t, i)) continue;
        buffer_write(b, &t->scenario->values[t->nodes[i]]);
        buffer_make_read_only(b);
    }
}

void trial_compile(trial *t, tp_device *device) {
    const scenario *s = t->scenario;
    tp_value values[MAX_NODES] = {{0}};
    tp_graph *graph = build_graph(s, values);
    tp_plan_destroy(t->plan);
    require_ok(t, tp_compile(device, graph, &s->options, &t->plan));
    tp_graph_destroy(graph);
    for (size_t i = 0; i < t->count; i++) t->bindings[i].value = values[t->nodes[i]];
}

trial *trial_open(scenario *s, tp_device *device) {
    trial *t = ref_allocate(1, sizeof *t);
    t->scenario = s;
    watch_scenario(s);
    for (int i = 0; i < s->count; i++)
        if (is_bound(&s->nodes[i])) t->nodes[t->count++] = i;
    trial_compile(t, device);
    bind_buffers(t);
    return t;
}

trial *trial_rebind(const trial *t, scenario *twin) {
    trial *copy = ref_allocate(1, sizeof *copy);
    *copy = *t;
    copy->scenario = twin;
    bind_buffers(copy);
    return copy;
}

void trial_unbind(trial *t) {
    for (size_t i = 0; i < t->count; i++) buffer_destroy(&t->buffers[i]);
    free(t);
}

void trial_close(trial *t) {
    tp_plan_destroy(t->plan);
    trial_unbind(t);
    watch_scenario(NULL);
}

void trial_run(trial *t) { require_ok(t, tp_run(t->plan, t->bindings, t->count)); }

tp_plan_info trial_info(const trial *t) {
    tp_plan_info info = {0};
    require_ok(t, tp_plan_query(t->plan, &info));
    return info;
}

void trial_verify(trial *t) {
    for (size_t i = 0; i < t->count; i++) {
        if (!is_output(t, i)) continue;
        const buffer_fault fault = buffer_verify(&t->buffers[i], &t->scenario->values[t->nodes[i]]);
        char problem[sizeof fault.text + 32];
        (void)snprintf(problem, sizeof problem, "output %%%d: %s", t->nodes[i], fault.text);
        trial_require(t, !fault.text[0], problem);
    }
}

uint64_t trial_digest(const trial *t) {
    random_source digest = {0};
    for (size_t i = 0; i < t->count; i++) {
        if (!is_output(t, i)) continue;
        ref_array values = buffer_read(&t->buffers[i]);
        for (int64_t k = 0; k < ref_count(&values.shape); k++) {
            double x = isnan(values.at[k].low) ? NAN : values.at[k].low;
            uint64_t bits = 0;
            if (x != 0) memcpy(&bits, &x, sizeof bits);
            digest.state = random_bits(&digest) ^ bits ^ (uint64_t)(int64_t)values.at[k].rest;
        }
        ref_array_destroy(&values);
    }
    return digest.state;
}

void trial_require_same_bytes(const trial *t, const trial *expected, byte_exceptions exceptions,
                              const char *other) {
    for (size_t i = 0; i < t->count; i++) {
        const buffer *a = &t->buffers[i], *b = &expected->buffers[i];
        if (!is_output(t, i) || a->bytes == 0 || !memcmp(a->data, b->data, a->bytes)) continue;
        const tp_type type = a->tensor.type;
        for (size_t at = 0, size = ref_type_bytes(type); at < a->bytes; at += size) {
            if (!memcmp(a->data + at, b->data + at, size)) continue;
            const double x = ref_load(type, a->data + at), y = ref_load(type, b->data + at);
            if (exceptions != EXCEPT_NOTHING && isnan(x) && isnan(y)) continue;
            if (exceptions == EXCEPT_NANS_AND_ZEROS && x == 0 && y == 0) continue;
            char problem[256];
            (void)snprintf(problem, sizeof problem,
                           "output %%%d holds %.10g at byte %zu, but %.10g with %s", t->nodes[i], x,
                           at, y, other);
            trial_require(t, false, problem);
        }
    }
}

void check_once(scenario *s) {
    trial *t = trial_open(s, test_device());
    tp_isa cap = s->options.max_isa;
    trial_require(t, !cap || trial_info(t).isa == cap, "the plan has another ISA");
    trial_run(t);
    trial_verify(t);
    trial_close(t);
}

void check_on_every_isa(scenario *s) {
    for (int i = 0; i < test_isas()->count; i++) {
        s->options.max_isa = test_isas()->at[i];
        check_once(s);
    }
}

void check_variants(scenario *s) {
    for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
        draw_layouts(s, layout);
        draw_options(s);
        check_on_every_isa(s);
    }
}

static void set_layouts(scenario *s, ref_op op, tp_layout layout) {
    for (int i = 0; i < s->count; i++)
        if (s->nodes[i].op == op) s->nodes[i].tensor.layout = layout;
}

void check_every_combination(scenario *s) {
    for (tp_layout in = TP_NCSP; in <= TP_BLOCKED16; in++) {
        set_layouts(s, REF_INPUT, in);
        for (tp_layout out = TP_NCSP; out <= TP_BLOCKED16; out++) {
            set_layouts(s, REF_OUTPUT, out);
            for (tp_layout_policy policy = TP_POLICY_AUTO; policy <= TP_POLICY_AS_GIVEN; policy++) {
                draw_options(s);
                s->options.layout_policy = policy;
                check_on_every_isa(s);
            }
        }
    }
}
