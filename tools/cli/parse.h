/* The values that flags take. Each function fails with a message that names the flag. */
#ifndef TILEPOOL_CLI_PARSE_H
#define TILEPOOL_CLI_PARSE_H

#include "tilepool.h"

/* A list of these ends with a NULL name. */
typedef struct {
    const char *name;
    int value;
} choice;

/* One number an axis, as in "3x3" or "3,3". */
typedef struct {
    int count; /* 0: not given */
    int64_t values[TP_MAX_RANK];
} axis_list;

/* The same for real numbers, as in "1x2.5". */
typedef struct {
    int count;
    double values[TP_MAX_RANK];
} real_list;

int parse_choice(const char *flag, const char *text, const choice *choices);
int64_t parse_integer(const char *flag, const char *text, int64_t min, int64_t max);
axis_list parse_axes(const char *flag, const char *text, int64_t min);
float parse_positive(const char *flag, const char *text);
double parse_real(const char *flag, const char *text);

/* Each is finite, and not negative. */
real_list parse_lengths(const char *flag, const char *text);

/* Counts real numbers with commas between them, and stores the first `capacity`. Returns -1 if the
 * text is anything else. */
int scan_reals(const char *text, double *values, int capacity);

/* Whether it stays finite as an f32, if it was. */
bool fits_f32(double value);

/* Writes the names with commas between them. */
void list_choices(const choice *choices, char *text, size_t capacity);

#endif
