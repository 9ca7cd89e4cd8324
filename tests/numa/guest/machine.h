/* The guest, as its kernel tells it. Nothing here takes the library's word for where a thing is. */
#ifndef TESTS_NUMA_GUEST_MACHINE_H
#define TESTS_NUMA_GUEST_MACHINE_H

#include <criterion/criterion.h>

#include "tilepool.h"

#define PAGE ((size_t)4096)
#define HUGE_PAGE ((size_t)2 << 20)

/* Of the even machines, which have two processors to a node. */
enum { CPUS_PER_NODE = 2, MAX_NODES = 4, MAX_THREADS = CPUS_PER_NODE * MAX_NODES };

extern int nodes;

/* Sets `nodes`. Fails unless this is the guest, with as many as it was meant to have. */
void require_guest(void);

#define GUEST_SUITE(name) TestSuite(name, .init = require_guest, .timeout = 120)
#define OK(call) cr_assert_eq(call, TP_OK, "%s", tp_last_error())

int current_node(void);
int page_node(const void *address); /* negative if it has no page */
void run_on_cpus(int first, int count);
void run_on_node(int node);

/* Untouched small pages of the caller's own. */
char *map_pages(size_t count);

/* Writes to the pages, and moves them to the node. */
void put_pages(char *first, size_t count, int node);

tp_device *new_device(tp_device_options options);

/* Created and written all over by the calling thread. The test's end frees it. */
tp_buffer_info filled_buffer(tp_device *device, tp_buffer_options options);

/* Of the pages from `begin` up to `end`, in bytes. */
size_t pages_on(const tp_buffer_info *buffer, size_t begin, size_t end, int node);

/* A 2x2 max pool of one input. With several parts, the output joins as many pools along C. */
typedef struct {
    tp_plan *plan;
    tp_value inputs[2], output;
} pool_plan;

pool_plan compile_pools(tp_device *device, const tp_tensor *input, int parts, size_t tile_bytes);

#endif
