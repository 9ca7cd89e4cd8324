/* One row for each cell, as a table or as TSV. */
#ifndef TOOLS_BENCHMARK_REPORT_H
#define TOOLS_BENCHMARK_REPORT_H

#include "tools/benchmark/cell.h"

typedef struct {
    char text[32];
} figure;

/* "-" for NaN. */
figure figure_of(double value, int decimals);

void print_legend(FILE *file);
void print_header(bool tsv);
void print_row(const cell *row, bool tsv);

#endif
