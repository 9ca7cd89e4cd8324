/* A small pipeline whose code differs for each number. */
#ifndef TESTS_SUPPORT_NUMBERED_PLAN_H
#define TESTS_SUPPORT_NUMBERED_PLAN_H

#include "tilepool.h"

typedef struct {
    tp_plan *plan;
    tp_value input, output;
    int number; /* below 2^23 */
} numbered_plan;

/* Neither call ends a test, so any thread may make them, and so may the child of a fork. */

/* The caller destroys `plan`, which is NULL if it could not be compiled. */
numbered_plan compile_numbered(tp_device *device, const tp_compile_options *options, int number);

bool runs_right(const numbered_plan *numbered);

/* Compiles it, runs it and destroys it. It must have had generated code. */
bool generates_and_runs_right(tp_device *device, int number);

#endif
