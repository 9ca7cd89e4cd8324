/* The geometries in the file that TILEPOOL_ONEDNN_SHAPES names. Under a header line, its columns
 * are dims, kernel, stride, dilation, pad_begin, pad_end and the result's spatial dims. */
#ifndef TESTS_ONEDNN_SHAPES_H
#define TESTS_ONEDNN_SHAPES_H

#include "tools/benchmark/problem.h"

#include <stdio.h>

typedef struct {
    FILE *file;
    int number;
    char line[256];
} shape_reader;

/* Skips the test where none is named. */
shape_reader shapes_open(void);

/* Sets the dims and the windows. At the end it closes the file and returns false. */
bool shapes_next(shape_reader *self, problem *job);

#endif
