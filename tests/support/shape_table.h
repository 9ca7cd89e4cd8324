#ifndef TESTS_SUPPORT_SHAPE_TABLE_H
#define TESTS_SUPPORT_SHAPE_TABLE_H

#include <stdio.h>

/* The file that TILEPOOL_ONEDNN_SHAPES names, past its header. Skips the test if it names none. */
FILE *open_shape_table(void);

#endif
