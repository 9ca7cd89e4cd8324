#include "tools/benchmark/argument.h"

#include "tools/benchmark/buffer.h"

#include <err.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void reject(vocabulary known, const char *text) {
    fprintf(stderr, "bench: --%s has no '%s'; it takes", known.option, text);
    for (int value = known.first; value <= known.last; value++)
        fprintf(stderr, " %s", known.word(value));
    fputc('\n', stderr);
    exit(USAGE_ERROR);
}

int parse_word(vocabulary known, const char *text) {
    for (int value = known.first; value <= known.last; value++)
        if (strcmp(text, known.word(value)) == 0) return value;
    reject(known, text);
}

uint64_t parse_list(vocabulary known, const char *list) {
    char *copy = strcpy(allocate(strlen(list) + 1, 1), list); // NOLINT(*.strcpy)
    uint64_t chosen = 0;
    for (char *rest = copy; rest;) {
        const char *pattern = strsep(&rest, ",");
        uint64_t matched = 0;
        for (int value = known.first; value <= known.last; value++)
            if (fnmatch(pattern, known.word(value), 0) == 0) matched |= UINT64_C(1) << value;
        if (!matched) reject(known, pattern);
        chosen |= matched;
    }
    free(copy);
    return chosen;
}

double parse_positive(const char *option, const char *text, int limit) {
    char *end = NULL;
    double value = strtod(text, &end);
    if (*end || !(value > 0 && value <= limit))
        errx(USAGE_ERROR, "--%s takes a number above 0 and up to %d, not '%s'", option, limit,
             text);
    return value;
}

int parse_count(const char *option, const char *text, int limit) {
    double count = text ? parse_positive(option, text, limit) : 0;
    if (count != (int)count) errx(USAGE_ERROR, "--%s takes a whole number", option);
    return (int)count;
}
