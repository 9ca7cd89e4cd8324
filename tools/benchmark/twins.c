#include "tools/benchmark/twins.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCH_FACTOR = 10, SMALL_WINDOW = 9, LARGE_WINDOW = 31 };

const char *twin_kind_name(twin_kind kind) {
    static const char *const names[] = {"none", "narrow", "fused", "batch", "window"};
    return names[kind];
}

static size_t bytes_of(const problem *job) {
    const tp_tensor result = problem_result(job);
    return tp_tensor_bytes(&job->src) + tp_tensor_bytes(&result);
}

static size_t cache_bytes(const tp_device_info *machine) {
    const size_t bytes = machine->l3_bytes + machine->l2_bytes * (size_t)machine->threads;
    if (!bytes) errx(EXIT_FAILURE, "--twins needs the caches' sizes, and this system tells none");
    return bytes;
}

static bool pair_narrow(const problem *job, twin *other, size_t cache) {
    const tp_type type = job->src.type;
    other->job.src.type = TP_F32;
    const double limit_in_cache = type == TP_F8_E4M3 || type == TP_F8_E5M2 ? 3 : 2;
    other->limit = bytes_of(&other->job) <= cache ? limit_in_cache : 1;
    return traits_of(type).bytes < sizeof(float);
}

static bool pair_fused(problem *job, twin *other) {
    job->post_ops[0] = (post_op){BINARY_PER_CHANNEL, .binary = TP_ADD};
    job->post_ops[1] = (post_op){ELTWISE, .eltwise = TP_RELU};
    job->post_op_count = 2;
    other->limit = 1.1;
    return job->direction == FORWARD;
}

/* Of a batch that barely overflows the cache, much would still be found there. */
static bool pair_batches(problem *job, twin *other, size_t cache) {
    job->src.dims[0] = 1;
    other->job.src.dims[0] = (int64_t)(2 * cache / bytes_of(job)) + 1;
    job->src.dims[0] = BATCH_FACTOR * other->job.src.dims[0];
    other->limit = 11;
    const size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return bytes_of(job) <= memory / 4;
}

static void slide_window(problem *job, int64_t size) {
    tp_pooling *pooling = &job->pooling;
    for (int axis = 0; axis < job->src.rank - 2; axis++) {
        pooling->kernel[axis] = size;
        pooling->stride[axis] = pooling->dilation[axis] = 1;
        pooling->pad_begin[axis] = pooling->pad_end[axis] = size / 2;
    }
}

static bool pair_windows(problem *job, twin *other) {
    slide_window(job, LARGE_WINDOW);
    slide_window(&other->job, SMALL_WINDOW);
    other->limit = 1.5;
    return job->direction == FORWARD;
}

bool pair_up(cell *subject, twin_kind kind, const tp_device_info *machine) {
    const size_t cache = cache_bytes(machine);
    problem *job = &subject->job;
    twin *other = &subject->twin;
    *other = (twin){kind, .job = *job};
    bool is_paired = false;
    switch (kind) {
    case NARROW_TWINS: is_paired = pair_narrow(job, other, cache); break;
    case FUSED_TWINS: is_paired = pair_fused(job, other); break;
    case BATCH_TWINS: is_paired = pair_batches(job, other, cache); break;
    default: is_paired = pair_windows(job, other);
    }
    other->is_in_cache = bytes_of(&other->job) <= cache;
    return is_paired;
}
