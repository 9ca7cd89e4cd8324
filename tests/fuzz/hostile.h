/* Descriptors from a fuzzer's bytes. Most fields are sound, so that calls get past their checks. */
#ifndef TESTS_FUZZ_HOSTILE_H
#define TESTS_FUZZ_HOSTILE_H

#include "tilepool.h"

/* Past its end, every byte is 0, which gives the plainest choice. */
typedef struct {
    const uint8_t *at, *end;
} script;

uint8_t take_byte(script *from);
bool take_rarely(script *from);

/* From low to high, or rarely anything. */
int64_t take_number(script *from, int64_t low, int64_t high);
int take_choice(script *from, int count);
float take_float(script *from);

tp_tensor take_tensor(script *from);

/* `like`, with another type or layout, and perhaps other dims. */
tp_tensor take_tensor_like(script *from, tp_tensor like);

/* Its footprint lasts until the next call. */
tp_pooling take_pooling(script *from, int rank);
tp_padding take_padding(script *from, int rank);
tp_compile_options take_options(script *from);

#endif
