#include "tools/benchmark/onednn_desc.h"

#include <dnnl_debug.h>
#include <err.h>
#include <stdlib.h>

void onednn_require(dnnl_status_t status, const char *call) {
    if (status != dnnl_success) errx(EXIT_FAILURE, "%s: %s", call, dnnl_status2str(status));
}

dnnl_engine_t onednn_engine(void) {
    static dnnl_engine_t cpu;
    if (!cpu) ONEDNN_REQUIRE(dnnl_engine_create(&cpu, dnnl_cpu, 0));
    return cpu;
}

const_dnnl_memory_desc_t onednn_desc_of(dnnl_memory_t memory) {
    const_dnnl_memory_desc_t desc = NULL;
    ONEDNN_REQUIRE(dnnl_memory_get_memory_desc(memory, &desc));
    return desc;
}

const char *onednn_kernel(const_dnnl_primitive_desc_t desc) {
    const char *kernel = NULL;
    ONEDNN_REQUIRE(dnnl_primitive_desc_query(desc, dnnl_query_impl_info_str, 0, (void *)&kernel));
    return kernel;
}

void onednn_require_indices(const_dnnl_primitive_desc_t desc, const_dnnl_memory_desc_t indices) {
    const_dnnl_memory_desc_t own = dnnl_primitive_desc_query_md(desc, dnnl_query_workspace_md, 0);
    if (!dnnl_memory_desc_equal(own, indices))
        errx(EXIT_FAILURE, "oneDNN's workspace is not a tensor of window indices");
}

dnnl_primitive_attr_t onednn_attributes(dnnl_post_ops_t post_ops) {
    dnnl_primitive_attr_t attributes = NULL;
    ONEDNN_REQUIRE(dnnl_primitive_attr_create(&attributes));
    ONEDNN_REQUIRE(dnnl_primitive_attr_set_post_ops(attributes, post_ops));
    dnnl_post_ops_destroy(post_ops);
    return attributes;
}

dnnl_memory_desc_t onednn_memory_desc(const tp_tensor *tensor) {
    static const dnnl_data_type_t types[] = {
        [TP_F32] = dnnl_f32,         [TP_BF16] = dnnl_bf16,       [TP_F16] = dnnl_f16,
        [TP_F8_E4M3] = dnnl_f8_e4m3, [TP_F8_E5M2] = dnnl_f8_e5m2, [TP_S32] = dnnl_s32,
        [TP_S8] = dnnl_s8,           [TP_U8] = dnnl_u8,
    };
    static const dnnl_format_tag_t tags[][TP_MAX_SPATIAL] = {
        [TP_NCSP] = {dnnl_ncw, dnnl_nchw, dnnl_ncdhw},
        [TP_NSPC] = {dnnl_nwc, dnnl_nhwc, dnnl_ndhwc},
        [TP_BLOCKED8] = {dnnl_nCw8c, dnnl_nChw8c, dnnl_nCdhw8c},
        [TP_BLOCKED16] = {dnnl_nCw16c, dnnl_nChw16c, dnnl_nCdhw16c},
    };
    dnnl_dims_t dims = {0};
    for (int axis = 0; axis < tensor->rank; axis++) dims[axis] = tensor->dims[axis];
    dnnl_memory_desc_t desc = NULL;
    ONEDNN_REQUIRE(dnnl_memory_desc_create_with_tag(&desc, tensor->rank, dims, types[tensor->type],
                                                    tags[tensor->layout][tensor->rank - 3]));
    return desc;
}

/* An op that is missing here is dnnl_alg_kind_undef, which oneDNN rejects. */
static dnnl_alg_kind_t algorithm_of(const post_op *op) {
    static const dnnl_alg_kind_t eltwise[TP_ROUND + 1] = {
        [TP_RELU] = dnnl_eltwise_relu, [TP_LINEAR] = dnnl_eltwise_linear,
        [TP_CLIP] = dnnl_eltwise_clip, [TP_TANH] = dnnl_eltwise_tanh,
        [TP_ABS] = dnnl_eltwise_abs,
    };
    static const dnnl_alg_kind_t binary[TP_GE + 1] = {
        [TP_ADD] = dnnl_binary_add, [TP_SUB] = dnnl_binary_sub, [TP_MUL] = dnnl_binary_mul,
        [TP_MAX] = dnnl_binary_max, [TP_MIN] = dnnl_binary_min,
    };
    return op->kind == ELTWISE ? eltwise[op->eltwise] : binary[op->binary];
}

static dnnl_primitive_attr_t attributes_of(const problem *job, const operands *data,
                                           tp_layout layout) {
    dnnl_post_ops_t chain = NULL;
    ONEDNN_REQUIRE(dnnl_post_ops_create(&chain));
    const buffer *operand = &data->inputs[1];
    for (const post_op *op = job->post_ops; op < job->post_ops + job->post_op_count; op++) {
        if (op->kind == ELTWISE) {
            ONEDNN_REQUIRE(
                dnnl_post_ops_append_eltwise(chain, algorithm_of(op), op->alpha, op->beta));
            continue;
        }
        tp_tensor tensor = operand++->tensor;
        if (op->kind == BINARY_FULL) tensor.layout = layout;
        dnnl_memory_desc_t desc = onednn_memory_desc(&tensor);
        ONEDNN_REQUIRE(dnnl_post_ops_append_binary(chain, algorithm_of(op), desc));
        dnnl_memory_desc_destroy(desc);
    }
    return onednn_attributes(chain);
}

typedef struct {
    dnnl_alg_kind_t algorithm;
    dnnl_memory_desc_t src, dst;
    dnnl_dims_t stride, kernel, gaps, pad_begin, pad_end;
} geometry;

static geometry geometry_of(problem job, tp_layout layout) {
    static const dnnl_alg_kind_t algorithms[] = {
        [TP_POOL_MAX] = dnnl_pooling_max,
        [TP_POOL_AVG_INCLUDE_PAD] = dnnl_pooling_avg_include_padding,
        [TP_POOL_AVG_EXCLUDE_PAD] = dnnl_pooling_avg_exclude_padding,
    };
    job.src.layout = layout;
    tp_tensor result = problem_result(&job);
    geometry shape = {.algorithm = algorithms[job.pooling.kind],
                      .src = onednn_memory_desc(&job.src),
                      .dst = onednn_memory_desc(&result)};
    for (int axis = 0; axis < job.src.rank - 2; axis++) {
        shape.stride[axis] = job.pooling.stride[axis];
        shape.kernel[axis] = job.pooling.kernel[axis];
        shape.gaps[axis] = job.pooling.dilation[axis] - 1;
        shape.pad_begin[axis] = job.pooling.pad_begin[axis];
        shape.pad_end[axis] = job.pooling.pad_end[axis];
    }
    return shape;
}

dnnl_primitive_desc_t onednn_pooling_desc(dnnl_engine_t engine, const problem *job,
                                          const operands *data, tp_layout layout) {
    geometry shape = geometry_of(*job, layout);
    dnnl_primitive_attr_t attributes = attributes_of(job, data, layout);
    dnnl_prop_kind_t use =
        job->direction == FORWARD ? dnnl_forward_inference : dnnl_forward_training;
    dnnl_primitive_desc_t desc = NULL;
    dnnl_status_t status = dnnl_pooling_forward_primitive_desc_create(
        &desc, engine, use, shape.algorithm, shape.src, shape.dst, shape.stride, shape.kernel,
        shape.gaps, shape.pad_begin, shape.pad_end, attributes);
    if (status == dnnl_success && job->direction == BACKWARD) {
        dnnl_primitive_desc_t forward = desc;
        status = dnnl_pooling_backward_primitive_desc_create(
            &desc, engine, shape.algorithm, shape.src, shape.dst, shape.stride, shape.kernel,
            shape.gaps, shape.pad_begin, shape.pad_end, forward, NULL);
        dnnl_primitive_desc_destroy(forward);
    }
    dnnl_primitive_attr_destroy(attributes);
    dnnl_memory_desc_destroy(shape.src);
    dnnl_memory_desc_destroy(shape.dst);
    /* It calls exclude-pad with an empty window an invalid argument. */
    if (status == dnnl_unimplemented || status == dnnl_invalid_arguments) return NULL;
    onednn_require(status, "oneDNN's pooling");
    return desc;
}
