/* Makes a run kernel of a function on vectors. */
#ifndef TILEPOOL_KERNELS_MAP_VECTOR_RUN_H
#define TILEPOOL_KERNELS_MAP_VECTOR_RUN_H

#include "src/kernels/lanes.h"
#include "src/kernels/map/tables.h"

/* One vector of each operand, and the op's parameters. What a function leaves unused is free. */
typedef struct {
    vf x, y, condition;
    vf alpha, beta;
} inputs;

typedef vf (*vector_function)(inputs in);

/* The elements from `done` on, fewer than LANES, go through the kernel's own loop, so that they
 * get the bits that they would get anywhere else. */
static __attribute__((noinline)) void run_tail(tpi_run_kernel kernel, int operands, float *to,
                                               const void *const *from, int64_t done, int64_t n,
                                               const tpi_map_op *op) {
    vi padded[TPI_MAP_OPERANDS], result;
    const void *sources[] = {&padded[0], &padded[1], &padded[2]};
    for (int i = 0; i < operands; i++) {
        padded[i] = load_bytes((const float *)from[i] + done, 4 * (n - done));
    }
    kernel(&result, sources, LANES, op);
    store_bytes(to + done, (vi)vf_load(&result), 4 * (n - done));
}

/* Takes `vectors` at a time for as long as it can, and returns where it stopped. */
INLINE int64_t run_vectors(vector_function function, int operands, int64_t vectors, float *to,
                           const void *const *from, int64_t done, int64_t n, const tpi_map_op *op) {
    const float *x = from[0], *y = from[operands > 1], *condition = from[operands - 1];
    vf alpha = vf_splat(op->alpha), beta = vf_splat(op->beta);
    for (; done + vectors * LANES <= n; done += vectors * LANES) {
        UNROLLED
        for (int64_t i = 0; i < vectors; i++) {
            int64_t at = done + i * LANES;
            inputs in = {vf_load(x + at), vf_load(y + at), vf_load(condition + at), alpha, beta};
            vf_store(to + at, function(in));
        }
    }
    return done;
}

/* Defines function_run. `unroll` is 1, but for a function so short that its loop would show. */
#define RUN_KERNEL(function, operands, unroll)                                                     \
    static void function##_run(void *to, const void *const *from, int64_t n,                       \
                               const tpi_map_op *op) {                                             \
        int64_t done = run_vectors(function, operands, unroll, to, from, 0, n, op);                \
        if ((unroll) > 1) done = run_vectors(function, operands, 1, to, from, done, n, op);        \
        if (done < n) run_tail(function##_run, operands, to, from, done, n, op);                   \
    }

#endif
