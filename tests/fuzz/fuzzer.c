#include "tests/fuzz/fuzzer.h"

#include <stdarg.h>
#include <stdlib.h>

#include "tests/support/draw.h"
#include "tests/support/explanation.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

void fail_test(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    abort();
}

scenario *scripted_scenario(const uint8_t *data, size_t size) {
    scenario *s = scenario_create(size ? data[0] : 0);
    s->random.script = data;
    s->random.script_end = size ? data + size : data;
    return s;
}

static long compared_plans;

/* tools/fuzz reads this line. */
static void report_comparisons(void) {
    (void)fprintf(stderr, "generated plans: %ld\n", compared_plans);
}

static void compare_with_interpreter(scenario *s, const trial *generated) {
    s->options.no_jit = true;
    trial *t = trial_open(s, test_device());
    trial_run(t);
    trial_require_same_bytes(t, generated, EXCEPT_NANS, "generated code");
    trial_close(t);
    s->options.no_jit = false;
    if (compared_plans++ == 0) (void)atexit(report_comparisons);
}

void check_on_drawn_isa(scenario *s) {
    s->options.max_isa = test_isas()->at[random_int(&s->random, 0, test_isas()->count - 1)];
    trial *t = trial_open(s, test_device());
    trial_require(t, trial_info(t).isa == s->options.max_isa, "the plan has another ISA");
    trial_run(t);
    if (count_pipelines(t->plan).generated > 0) compare_with_interpreter(s, t);
    trial_verify(t);
    trial_close(t);
    scenario_destroy(s);
}

void check_drawn_variant(scenario *s) {
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    check_on_drawn_isa(s);
}
