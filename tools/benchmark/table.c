#include "tools/benchmark/table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

figure figure_of(double value, int decimals) {
    figure shown = {"-"};
    if (!isnan(value)) snprintf(shown.text, sizeof shown.text, "%.*f", decimals, value);
    return shown;
}

figure microseconds(double seconds) { return figure_of(seconds * 1e6, seconds < 1e-5 ? 2 : 1); }

void include_ratio(geometric_mean *mean, double ratio) {
    if (isnan(ratio)) return;
    mean->log_sum += log(ratio);
    mean->count++;
}

figure mean_figure(geometric_mean mean) {
    return figure_of(mean.count ? exp(mean.log_sum / mean.count) : NAN, 2);
}

void print_fields(const column *columns, const char *const *fields, bool tsv) {
    for (int i = 0; columns[i].title; i++) {
        const char *text = fields ? fields[i] : columns[i].title;
        int width = columns[i].width ? columns[i].width : (int)strlen(columns[i].title);
        bool is_last = !columns[i + 1].title;
        if (i) putchar(tsv ? '\t' : ' ');
        printf("%*s", tsv || (is_last && width < 0) ? 0 : width, *text ? text : "-");
    }
    putchar('\n');
    fflush(stdout);
}
