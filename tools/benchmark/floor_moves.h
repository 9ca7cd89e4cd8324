/* Reads and writes of whole cache lines, on the widest vectors of the CPU. */
#ifndef TOOLS_BENCHMARK_FLOOR_MOVES_H
#define TOOLS_BENCHMARK_FLOOR_MOVES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *start;
    uint32_t lines;
    bool is_write;
} move;

void make_moves(const move *moves, size_t count, bool streaming);

#endif
