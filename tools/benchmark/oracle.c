#include "tools/benchmark/oracle.h"

#include "tools/benchmark/onednn.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double f32_rounding = 0x1p-24;

/* Covers a few ops, none of which magnifies an error, and oneDNN's tanh. */
static const double post_op_error = 0x1p-18;

static bool is_integer(tp_type type) { return !traits_of(type).mantissa_bits; }

static double windows_per_element(const problem *job) {
    double windows = 1;
    for (int axis = 0; axis < job->src.rank - 2; axis++) {
        double reach = (double)window_span(&job->pooling, axis) / (double)job->pooling.stride[axis];
        windows *= fmin(ceil(reach), (double)job->pooling.kernel[axis]);
    }
    return windows;
}

/* How far two sums of the same terms, each within its error bound, can lie apart. */
static double tolerance_of(const problem *job) {
    tp_type type = job->src.type;
    bool is_max = job->pooling.kind == TP_POOL_MAX;
    double unit = 2 * f32_rounding * (double)traits_of(type).random_bound;
    if (job->direction == BACKWARD) {
        double terms = windows_per_element(job);
        if (is_integer(type)) return is_max ? 0 : terms; /* each quotient is truncated */
        return is_max ? (terms - 1) * terms * unit : (terms + 2) * terms * unit;
    }
    if (is_max && !job->post_op_count) return 0;
    if (is_integer(type)) return 1; /* oneDNN breaks ties either way */
    double sum_error = is_max ? 0 : ((double)problem_taps(job) + 2) * unit;
    return sum_error + (job->post_op_count ? post_op_error : 0);
}

static runner *open_route(const problem *job, const operands *data, oracle_route route) {
    runner *direct = onednn_open(job, data, job->src.layout);
    if (direct && !(direct->is_fallback && route == ORACLE_FAST)) return direct;
    if (direct) direct->destroy(direct);
    return onednn_open(job, data, TP_NSPC);
}

bool oracle_record(oracle *self, runner *reference, operands *data) {
    if (!reference) return false;
    runner_compute(reference, data);
    reference->destroy(reference);
    self->results = (operands){.output_count = data->output_count};
    for (int i = 0; i < data->output_count; i++) {
        buffer copy = buffer_create(&data->outputs[i].tensor);
        memcpy(copy.data, data->outputs[i].data, copy.bytes);
        self->results.outputs[i] = copy;
    }
    return true;
}

static bool has_narrow_sums(const problem *job) {
    return job->direction == BACKWARD && traits_of(job->src.type).bytes < sizeof(float);
}

bool oracle_create(oracle *self, const problem *job, operands *data, oracle_route route) {
    *self = (oracle){.tolerance = tolerance_of(job)};
    if (has_narrow_sums(job)) {
        double terms = windows_per_element(job);
        self->peer_slack = terms * rounding_error(job->src.type, terms);
    } else if (oracle_record(self, open_route(job, data, route), data)) {
        return true;
    }
    problem wide_job = *job;
    operands wide = *data;
    wide_job.src.type = wide.outputs[0].tensor.type = TP_F32;
    wide.inputs[0] = buffer_widened(&data->inputs[0]);
    wide.outputs[0] = buffer_create(&wide.outputs[0].tensor);
    bool computed = oracle_record(self, open_route(&wide_job, &wide, route), &wide);
    free(wide.inputs[0].data);
    free(wide.outputs[0].data);
    return computed;
}

/* Results that are exact in f32 are exact in their type; others round, on one side or both. */
static bool is_close(double got, double wanted, tp_type type, double tolerance) {
    type_traits traits = traits_of(type);
    if (wanted < traits.lowest) wanted = traits.lowest; /* an empty window's maximum, widened */
    if (isinf(wanted)) return false;
    if (tolerance > 0 && !is_integer(type)) tolerance += 2 * rounding_error(type, wanted);
    return fabs(got - wanted) <= tolerance;
}

static bool output_agrees(oracle *self, const buffer *got, int output) {
    const buffer *wanted = &self->results.outputs[output];
    bool is_indices = output > 0 && is_integer(got->tensor.type);
    for (size_t i = 0, count = buffer_elements(got); i < count; i++) {
        double value = buffer_value(got, i);
        double expected = buffer_value(wanted, i);
        if (value == expected || (self->has_nans && isnan(value) && isnan(expected))) continue;
        bool is_padding = buffer_is_padding(got, i);
        /* oneDNN need not write the padding of its workspace. */
        if (is_padding
                ? is_indices || value == 0
                : is_close(value, expected, got->tensor.type, is_indices ? 0 : self->tolerance))
            continue;
        snprintf(self->verdict, sizeof self->verdict,
                 "element %zu of output %d%s%s is %.9g, not %.9g", i, output,
                 is_indices ? " (the indices)" : "", is_padding ? " (a padded channel)" : "", value,
                 expected);
        return false;
    }
    return true;
}

bool oracle_agrees(oracle *self, const operands *data) {
    for (int i = 0; i < data->output_count; i++) {
        const buffer *got = &data->outputs[i];
        const buffer *wanted = &self->results.outputs[i];
        if (got->bytes == wanted->bytes && got->tensor.type == wanted->tensor.type &&
            memcmp(got->data, wanted->data, got->bytes) == 0)
            continue;
        if (!output_agrees(self, got, i)) return false;
    }
    return true;
}

bool fill_indices(const problem *job, operands *data) {
    if (job->direction != BACKWARD || job->pooling.kind != TP_POOL_MAX) return true;
    problem training = *job;
    training.direction = TRAINING;
    training.src.type = TP_F32;
    operands forward = operands_create(&training);
    runner *peer = open_route(&training, &forward, ORACLE_FAST);
    if (peer) {
        /* No poison: the padding of the indices should stay zero if oneDNN leaves it alone. */
        memset(forward.outputs[1].data, 0, forward.outputs[1].bytes);
        peer->run(peer);
        peer->collect(peer);
        peer->destroy(peer);
        memcpy(data->inputs[1].data, forward.outputs[1].data, data->inputs[1].bytes);
    }
    operands_destroy(&forward);
    return peer != NULL;
}
