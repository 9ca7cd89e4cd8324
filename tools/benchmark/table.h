/* Rows of figures, aligned or as TSV. */
#ifndef TOOLS_BENCHMARK_TABLE_H
#define TOOLS_BENCHMARK_TABLE_H

#include <stdbool.h>

/* A list of these ends with a NULL title. */
typedef struct {
    const char *title;
    int width; /* negative aligns left; 0 is the title's */
} column;

typedef struct {
    char text[32];
} figure;

typedef struct {
    double log_sum;
    int count;
} geometric_mean;

/* "-" for NaN. */
figure figure_of(double value, int decimals);
figure microseconds(double seconds);

/* NaN is left out. */
void include_ratio(geometric_mean *mean, double ratio);
figure mean_figure(geometric_mean mean);

/* With no fields, prints the titles. */
void print_fields(const column *columns, const char *const *fields, bool tsv);

#endif
