#include "tests/fuzz/fuzzer.h"

#include <stdarg.h>
#include <stdlib.h>

#include "tests/support/draw.h"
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

void check_drawn_variant(scenario *s) {
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    s->options.max_isa = test_isas()->at[random_int(&s->random, 0, test_isas()->count - 1)];
    check_once(s);
    scenario_destroy(s);
}
