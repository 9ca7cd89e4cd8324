/* tilepool and oneDNN get the same buffers, byte for byte, and must fill them alike. */
#include "tests/onednn/shapes.h"
#include "tools/benchmark/oracle.h"
#include "tools/benchmark/workload.h"

#include <criterion/criterion.h>
#include <dnnl.h>

/* oneDNN's reference loops are slow, so a large shape gets a smaller batch and only some of the
 * pairs of kind and layout. Each shape starts from another pair. */
enum { KINDS = 3, LAYOUTS = 4, PAIRS = KINDS * LAYOUTS, TAPS_PER_SHAPE = 3000000 };

/* Narrow types run on every third shape. */
enum { NARROW_SHARE = 3 };

typedef struct {
    direction direction;
    tp_type type;
    bool with_post_ops;
} trial;

static int64_t taps_per_image(const problem *job) {
    tp_tensor result = problem_result(job);
    int64_t taps = problem_taps(job);
    for (int axis = 1; axis < result.rank; axis++) taps *= result.dims[axis];
    return taps;
}

static bool has_empty_window(const problem *job) {
    const tp_pooling *pooling = &job->pooling;
    tp_tensor result = problem_result(job);
    for (int axis = 0; axis < result.rank - 2; axis++)
        for (int64_t window = 0; window < result.dims[axis + 2]; window++) {
            int64_t at = window * pooling->stride[axis] - pooling->pad_begin[axis];
            int64_t end = at + window_span(pooling, axis);
            while (at < 0) at += pooling->dilation[axis];
            if (at >= end || at >= job->src.dims[axis + 2]) return true;
        }
    return false;
}

static void add_post_ops(problem *job, int choice) {
    static const post_op chains[][MAX_POST_OPS] = {
        {{BINARY_PER_CHANNEL, dnnl_binary_mul, .binary = TP_MUL},
         {BINARY_FULL, dnnl_binary_add, .binary = TP_ADD},
         {ELTWISE, dnnl_eltwise_relu, .eltwise = TP_RELU}},
        {{ELTWISE, dnnl_eltwise_linear, TP_LINEAR, .alpha = 0.75F, .beta = 0.25F},
         {BINARY_PER_CHANNEL, dnnl_binary_add, .binary = TP_ADD},
         {BINARY_FULL, dnnl_binary_mul, .binary = TP_MUL}},
        {{BINARY_FULL, dnnl_binary_sub, .binary = TP_SUB},
         {ELTWISE, dnnl_eltwise_relu, TP_RELU, .alpha = 0.125F},
         {BINARY_PER_CHANNEL, dnnl_binary_max, .binary = TP_MAX}},
        {{ELTWISE, dnnl_eltwise_clip, TP_CLIP, .alpha = -0.5F, .beta = 100},
         {BINARY_PER_CHANNEL, dnnl_binary_sub, .binary = TP_SUB},
         {ELTWISE, dnnl_eltwise_abs, .eltwise = TP_ABS}},
        {{BINARY_PER_CHANNEL, dnnl_binary_mul, .binary = TP_MUL},
         {ELTWISE, dnnl_eltwise_tanh, .eltwise = TP_TANH},
         {BINARY_FULL, dnnl_binary_min, .binary = TP_MIN}},
    };
    const post_op *chain = chains[(size_t)choice % (sizeof chains / sizeof *chains)];
    job->post_op_count = 1 + choice / PAIRS % MAX_POST_OPS;
    for (int i = 0; i < job->post_op_count; i++) job->post_ops[i] = chain[i];
}

static void compare(const tilepool_setup *setup, const problem *job, const char *shape) {
    const char *kind = (const char *[]){"max", "avg_include", "avg_exclude"}[job->pooling.kind];
    const char *layout = tp_layout_name(job->src.layout);
    operands data = operands_create(job);
    oracle expected;
    cr_assert(fill_indices(job, &data) && oracle_create(&expected, job, &data, ORACLE_DIRECT),
              "%s, %s, %s: oneDNN refuses", shape, kind, layout);
    runner *tilepool = tilepool_open(setup, job, &data);
    cr_assert_not_null(tilepool, "%s, %s, %s: %s", shape, kind, layout, tp_last_error());
    runner_compute(tilepool, &data);
    cr_expect(oracle_agrees(&expected, &data), "%s, %s, %s: %s", shape, kind, layout,
              expected.verdict);
    tilepool->destroy(tilepool);
    operands_destroy(&expected.results);
    operands_destroy(&data);
}

/* Returns how many comparisons it made. */
static int compare_shape(const tilepool_setup *setup, trial what, problem job, const char *shape,
                         int first_pair) {
    int64_t images = TAPS_PER_SHAPE / PAIRS / taps_per_image(&job) + 1;
    if (job.src.dims[0] > images) job.src.dims[0] = images;
    job.direction = what.direction;
    job.src.type = what.type;
    bool empty_windows = has_empty_window(&job);
    int compared = 0;
    for (int i = 0; i < PAIRS; i++) {
        if (compared * job.src.dims[0] * taps_per_image(&job) > TAPS_PER_SHAPE) break;
        int pair = first_pair + i;
        job.pooling.kind = (tp_pool_kind)(pair % KINDS);
        job.src.layout = (tp_layout)(TP_NCSP + pair % LAYOUTS);
        bool is_max = job.pooling.kind == TP_POOL_MAX;
        if (job.direction == TRAINING && !is_max) continue;
        /* oneDNN refuses to average nothing, and its maximum of nothing is finite. */
        if (empty_windows && job.pooling.kind == TP_POOL_AVG_EXCLUDE_PAD) continue;
        job.pooling.nan = is_max && (empty_windows || i % 2) ? TP_NAN_IGNORE : TP_NAN_PROPAGATE;
        if (what.with_post_ops) add_post_ops(&job, first_pair + pair);
        compare(setup, &job, shape);
        compared++;
    }
    return compared;
}

static void compare_shapes(trial what) {
    shape_reader shapes = shapes_open();
    tilepool_setup setup = {0};
    cr_assert_eq(tp_device_create(NULL, &setup.device), TP_OK, "%s", tp_last_error());
    int compared = 0;
    int first_pair = 0;
    for (problem job; shapes_next(&shapes, &job);)
        if (what.type == TP_F32 || (shapes.number + (int)what.type) % NARROW_SHARE == 0)
            compared += compare_shape(&setup, what, job, shapes.line, first_pair++);
    tp_device_destroy(setup.device);
    cr_assert_gt(compared, 0, "the file has too few shapes");
}

Test(forward, f32) { compare_shapes((trial){FORWARD, .type = TP_F32}); }
Test(forward, bf16) { compare_shapes((trial){FORWARD, .type = TP_BF16}); }
Test(forward, s8) { compare_shapes((trial){FORWARD, .type = TP_S8}); }
Test(forward, u8) { compare_shapes((trial){FORWARD, .type = TP_U8}); }

Test(post_ops, f32) { compare_shapes((trial){FORWARD, TP_F32, .with_post_ops = true}); }
Test(post_ops, bf16) { compare_shapes((trial){FORWARD, TP_BF16, .with_post_ops = true}); }
Test(post_ops, s8) { compare_shapes((trial){FORWARD, TP_S8, .with_post_ops = true}); }
Test(post_ops, u8) { compare_shapes((trial){FORWARD, TP_U8, .with_post_ops = true}); }

Test(training, f32) { compare_shapes((trial){TRAINING, .type = TP_F32}); }
Test(training, bf16) { compare_shapes((trial){TRAINING, .type = TP_BF16}); }

/* The indices are those of oneDNN's own forward. */
Test(backward, f32) { compare_shapes((trial){BACKWARD, .type = TP_F32}); }
Test(backward, bf16) { compare_shapes((trial){BACKWARD, .type = TP_BF16}); }
