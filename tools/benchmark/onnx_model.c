#include "tools/benchmark/onnx_model.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* From opset 19 on, AveragePool takes dilations, and runs a plain loop in place of its tuned one.
 */
enum { USUAL_OPSET = 18, DILATED_AVERAGE_OPSET = 19, MAX_ATTRIBUTES = 5 };

typedef struct {
    const char *op;
    const char *inputs[3], *outputs[2]; /* the unused ones are NULL */
    OrtOpAttr *attributes[MAX_ATTRIBUTES];
    size_t attribute_count;
} node;

const OrtApi *onnx_api(void) { return OrtGetApiBase()->GetApi(ORT_API_VERSION); }

static const OrtModelEditorApi *editor(void) { return onnx_api()->GetModelEditorApi(); }

void onnx_require(OrtStatus *status) {
    if (status) errx(EXIT_FAILURE, "ONNX Runtime: %s", onnx_api()->GetErrorMessage(status));
}

/* Undefined for the types that its CPU kernels do not pool. */
static ONNXTensorElementDataType element_type(tp_type type) {
    switch (type) {
    case TP_F32: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    case TP_F16: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
    case TP_S8: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8;
    case TP_U8: return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
    default: return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    }
}

/* The axis that comes at this place when channels are last. */
static int nspc_axis(int place, int rank) {
    if (place == 0) return 0;
    return place == rank - 1 ? 1 : place + 1;
}

onnx_shape onnx_shape_of(const tp_tensor *tensor) {
    onnx_shape shape = {element_type(tensor->type), .rank = (size_t)tensor->rank};
    for (int i = 0; i < tensor->rank; i++)
        shape.dims[i] = tensor->dims[tensor->layout == TP_NSPC ? nspc_axis(i, tensor->rank) : i];
    return shape;
}

onnx_shape onnx_indices_shape(const problem *job) {
    tp_tensor result = problem_result(job);
    result.layout = TP_NCSP;
    onnx_shape shape = onnx_shape_of(&result);
    shape.type = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
    return shape;
}

static OrtValueInfo *describe(const char *name, onnx_shape shape) {
    const OrtApi *api = onnx_api();
    OrtTensorTypeAndShapeInfo *tensor = NULL;
    OrtTypeInfo *type = NULL;
    OrtValueInfo *value = NULL;
    onnx_require(api->CreateTensorTypeAndShapeInfo(&tensor));
    onnx_require(api->SetTensorElementType(tensor, shape.type));
    onnx_require(api->SetDimensions(tensor, shape.dims, shape.rank));
    onnx_require(editor()->CreateTensorTypeInfo(tensor, &type));
    onnx_require(editor()->CreateValueInfo(name, type, &value));
    api->ReleaseTypeInfo(type);
    api->ReleaseTensorTypeAndShapeInfo(tensor);
    return value;
}

static void set_attribute(node *self, const char *name, OrtOpAttrType type, const int64_t *values,
                          int count) {
    onnx_require(onnx_api()->CreateOpAttr(name, values, count, type,
                                          &self->attributes[self->attribute_count++]));
}

static void add_node(OrtGraph *graph, node draft) {
    OrtNode *added = NULL;
    onnx_require(editor()->CreateNode(
        draft.op, "", draft.outputs[0], draft.inputs, draft.inputs[1] ? 3 : 1, draft.outputs,
        draft.outputs[1] ? 2 : 1, draft.attributes, draft.attribute_count, &added));
    onnx_require(editor()->AddNodeToGraph(graph, added));
    for (size_t i = 0; i < draft.attribute_count; i++)
        onnx_api()->ReleaseOpAttr(draft.attributes[i]);
}

static void add_scalar(OrtGraph *graph, const char *name, tp_type type, const void *value) {
    const OrtApi *api = onnx_api();
    OrtAllocator *allocator = NULL;
    OrtValue *scalar = NULL;
    void *data = NULL;
    onnx_require(api->GetAllocatorWithDefaultOptions(&allocator));
    onnx_require(api->CreateTensorAsOrtValue(allocator, NULL, 0, element_type(type), &scalar));
    onnx_require(api->GetTensorMutableData(scalar, &data));
    memcpy(data, value, traits_of(type).bytes);
    onnx_require(editor()->AddInitializerToGraph(graph, name, scalar, false));
}

static void add_transpose(OrtGraph *graph, const char *from, const char *to, int rank,
                          tp_layout layout) {
    int64_t order[TP_MAX_RANK];
    for (int i = 0; i < rank; i++)
        if (layout == TP_NSPC)
            order[i] = nspc_axis(i, rank);
        else
            order[nspc_axis(i, rank)] = i;
    node transpose = {"Transpose", {from}, .outputs = {to}};
    set_attribute(&transpose, "perm", ORT_OP_ATTR_INTS, order, rank);
    add_node(graph, transpose);
}

static bool is_dilated(const problem *job) {
    for (int axis = 0; axis < job->src.rank - 2; axis++)
        if (job->pooling.dilation[axis] > 1) return true;
    return false;
}

static bool is_dilated_average(const problem *job) {
    return job->pooling.kind != TP_POOL_MAX && is_dilated(job);
}

static void set_window(node *pool, const problem *job) {
    const tp_pooling *pooling = &job->pooling;
    const int axes = job->src.rank - 2;
    int64_t pads[2 * TP_MAX_SPATIAL];
    for (int axis = 0; axis < axes; axis++) {
        pads[axis] = pooling->pad_begin[axis];
        pads[axes + axis] = pooling->pad_end[axis];
    }
    set_attribute(pool, "kernel_shape", ORT_OP_ATTR_INTS, pooling->kernel, axes);
    set_attribute(pool, "strides", ORT_OP_ATTR_INTS, pooling->stride, axes);
    set_attribute(pool, "pads", ORT_OP_ATTR_INTS, pads, 2 * axes);
    if (is_dilated(job))
        set_attribute(pool, "dilations", ORT_OP_ATTR_INTS, pooling->dilation, axes);
    if (pooling->kind == TP_POOL_AVG_INCLUDE_PAD)
        set_attribute(pool, "count_include_pad", ORT_OP_ATTR_INT, &(int64_t){1}, 1);
}

const char *onnx_op_name(const problem *job, int variant) {
    if (job->pooling.kind == TP_POOL_MAX)
        return variant == SPECIAL_OP ? "GlobalMaxPool" : "MaxPool";
    return variant == SPECIAL_OP ? "GlobalAveragePool" : "AveragePool";
}

/* ONNX averages bytes as a quantized model does, and the optimizer makes one op of the three. */
static void add_pool(OrtGraph *graph, const problem *job, int variant, const char *from,
                     const char *to) {
    node pool = {onnx_op_name(job, variant), {from}, .outputs = {to}};
    if (job->direction == TRAINING) pool.outputs[1] = ONNX_INDICES;
    if (variant == GENERAL_OP) set_window(&pool, job);
    if (job->pooling.kind != TP_POOL_MAX && traits_of(job->src.type).bytes == 1) {
        add_scalar(graph, "scale", TP_F32, &(float){1});
        add_scalar(graph, "zero", job->src.type, &(uint8_t){0});
        add_node(graph, (node){"DequantizeLinear", {from, "scale", "zero"}, .outputs = {"wide"}});
        add_node(graph, (node){"QuantizeLinear", {"means", "scale", "zero"}, .outputs = {to}});
        pool.inputs[0] = "wide";
        pool.outputs[0] = "means";
    }
    add_node(graph, pool);
}

/* ONNX has no NSPC. Exporters write these transposes, and the optimizer folds those that it can. */
static void add_nodes(OrtGraph *graph, const problem *job, int variant) {
    if (job->src.layout == TP_NCSP) {
        add_pool(graph, job, variant, ONNX_SOURCE, ONNX_RESULT);
        return;
    }
    add_transpose(graph, ONNX_SOURCE, "planes", job->src.rank, TP_NCSP);
    add_pool(graph, job, variant, "planes", "pooled");
    add_transpose(graph, "pooled", ONNX_RESULT, job->src.rank, TP_NSPC);
}

static bool has_op(const problem *job, int variant) {
    const bool is_max = job->pooling.kind == TP_POOL_MAX,
               is_byte = traits_of(job->src.type).bytes == 1;
    if (job->direction == BACKWARD || !element_type(job->src.type)) return false;
    /* That plain loop miscounts padding that is not the same all round. */
    if (is_dilated_average(job) && (is_byte || job->pooling.kind == TP_POOL_AVG_INCLUDE_PAD))
        return false;
    for (int axis = 0; axis < job->src.rank - 2; axis++)
        if (job->pooling.pad_begin[axis] >= job->pooling.kernel[axis] ||
            job->pooling.pad_end[axis] >= job->pooling.kernel[axis])
            return false;
    return variant == GENERAL_OP ||
           (is_global(job) && job->direction == FORWARD && !(is_max && is_byte));
}

OrtModel *onnx_model_create(const problem *job, int variant) {
    if (!has_op(job, variant)) return NULL;
    const tp_tensor result = problem_result(job);
    const bool has_indices = job->direction == TRAINING;
    OrtValueInfo *input = describe(ONNX_SOURCE, onnx_shape_of(&job->src));
    OrtValueInfo *outputs[] = {describe(ONNX_RESULT, onnx_shape_of(&result)),
                               has_indices ? describe(ONNX_INDICES, onnx_indices_shape(job))
                                           : NULL};
    OrtGraph *graph = NULL;
    OrtModel *model = NULL;
    onnx_require(editor()->CreateGraph(&graph));
    onnx_require(editor()->SetGraphInputs(graph, &input, 1));
    onnx_require(editor()->SetGraphOutputs(graph, outputs, has_indices ? 2 : 1));
    add_nodes(graph, job, variant);
    const int opset = is_dilated_average(job) ? DILATED_AVERAGE_OPSET : USUAL_OPSET;
    /* The optimizer rewrites into the other domains. */
    static const char *const domains[] = {"", "com.microsoft", "com.microsoft.nchwc",
                                          "com.ms.internal.nhwc"};
    onnx_require(editor()->CreateModel(domains, (const int[]){opset, 1, 1, opset}, 4, &model));
    onnx_require(editor()->AddGraphToModel(model, graph));
    return model;
}
