/* Reads one flag's argument. A mistake ends the program, with a message. */
#ifndef TOOLS_BENCHMARK_ARGUMENT_H
#define TOOLS_BENCHMARK_ARGUMENT_H

#include <stdint.h>

enum { USAGE_ERROR = 2 };

typedef struct {
    const char *option;
    const char *(*word)(int value);
    int first, last;
} vocabulary;

int parse_word(vocabulary known, const char *text);

/* A bit for each value that the list names. */
uint64_t parse_list(vocabulary known, const char *list);

double parse_positive(const char *option, const char *text, int limit);

/* 0 if it was not given. */
int parse_count(const char *option, const char *text, int limit);

#endif
