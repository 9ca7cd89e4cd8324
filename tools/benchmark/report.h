/* What one mode of the benchmark times, and how it shows the cells. */
#ifndef TOOLS_BENCHMARK_REPORT_H
#define TOOLS_BENCHMARK_REPORT_H

#include "tools/benchmark/cell.h"
#include "tools/benchmark/table.h"

typedef struct {
    bool timed[SIDES];
    const char *legend;
    const column *columns;
    void (*print_row)(const cell *row, bool tsv);
    double (*standing)(const cell *subject);   /* its closest rival's time over tilepool's */
    const char *(*rival)(const cell *subject); /* names that rival; may be NULL */
    double pass_mark;                          /* a cell that stands lower is rerun, and listed */
    const char *loss;                          /* what such cells are */
    void (*print_means)(FILE *file, const cell *cells, size_t count);
} report;

extern const report layer_report, graph_report, policy_report, scaling_report, twin_report;

/* The report's means, and the cells that tilepool loses. */
void print_summary(const report *self, FILE *file, const cell *cells, size_t count);

#endif
