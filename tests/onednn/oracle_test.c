/* The comparison itself: it must notice the smallest faults. */
#include "tools/benchmark/onednn.h"
#include "tools/benchmark/oracle.h"

#include <criterion/criterion.h>
#include <math.h>

enum { CHANNELS = 5 };

static operands data;
static oracle expected;

/* Leaves right results in `data`. */
static float *compute(direction way, tp_pool_kind kind) {
    problem job = {way,
                   {TP_F32, TP_BLOCKED8, 4, .dims = {1, CHANNELS, 9, 9}},
                   .pooling = {kind, .kernel = {3, 3}, .stride = {2, 2}, .dilation = {1, 1}}};
    data = operands_create(&job);
    cr_assert(fill_indices(&job, &data) && oracle_create(&expected, &job, &data, ORACLE_DIRECT));
    runner *peer = onednn_open(&job, &data, job.src.layout);
    runner_compute(peer, &data);
    peer->destroy(peer);
    cr_assert(oracle_agrees(&expected, &data), "%s", expected.verdict);
    return data.outputs[0].data;
}

static void release(void) {
    operands_destroy(&expected.results);
    operands_destroy(&data);
}

TestSuite(oracle, .fini = release);

Test(oracle, notices_one_ulp_in_a_maximum) {
    float *result = compute(FORWARD, TP_POOL_MAX);
    result[1] = nextafterf(result[1], 2);
    cr_assert_not(oracle_agrees(&expected, &data));
}

Test(oracle, allows_an_average_its_rounding_and_no_more) {
    float *result = compute(FORWARD, TP_POOL_AVG_INCLUDE_PAD);
    result[1] = nextafterf(result[1], 2);
    cr_assert(oracle_agrees(&expected, &data));
    result[1] += 1e-5F;
    cr_assert_not(oracle_agrees(&expected, &data));
}

Test(oracle, notices_a_dirty_padded_channel) {
    compute(FORWARD, TP_POOL_AVG_INCLUDE_PAD)[CHANNELS] = 1e-30F;
    cr_assert_not(oracle_agrees(&expected, &data));
}

Test(oracle, notices_an_unwritten_gradient) {
    compute(BACKWARD, TP_POOL_MAX)[0] = NAN;
    cr_assert_not(oracle_agrees(&expected, &data));
}

Test(oracle, notices_a_wrong_index) {
    compute(TRAINING, TP_POOL_MAX);
    ((uint8_t *)data.outputs[1].data)[CHANNELS - 1] ^= 1;
    cr_assert_not(oracle_agrees(&expected, &data));
}
