/* Graphs with sums of hundreds to many thousands of terms. Each adds its own inputs and outputs. */
#ifndef TESTS_SUPPORT_LONG_SUM_H
#define TESTS_SUPPORT_LONG_SUM_H

#include "tests/support/scenario.h"

/* A global or adaptive average, or one whose large windows do not overlap. */
void add_long_average(scenario *s);

/* Averages whose windows nest. */
void add_pyramid(scenario *s);

/* An Lp pool of any such window or of a large sliding one, on data of any scale. */
void add_long_norm(scenario *s);

/* A backward pool in which many windows hold each element. */
void add_long_backward(scenario *s);

/* A small average of values near the largest f32, with or without ops that fuse into it. */
void add_overflowing_average(scenario *s);

#endif
