/* A problem as an ONNX model, made in memory. */
#ifndef TOOLS_BENCHMARK_ONNX_MODEL_H
#define TOOLS_BENCHMARK_ONNX_MODEL_H

#include "tools/benchmark/framework.h"

#include <onnxruntime/core/session/onnxruntime_c_api.h>

/* The names of the model's input and outputs. */
#define ONNX_SOURCE "source"
#define ONNX_RESULT "result"
#define ONNX_INDICES "indices"

typedef struct {
    ONNXTensorElementDataType type;
    size_t rank;
    int64_t dims[TP_MAX_RANK]; /* in the order of memory */
} onnx_shape;

const OrtApi *onnx_api(void);

/* Ends the program unless the status is NULL. */
void onnx_require(OrtStatus *status);

onnx_shape onnx_shape_of(const tp_tensor *tensor);

/* Always in NCSP: indices are private to a network, so their transposition is not asked for. */
onnx_shape onnx_indices_shape(const problem *job);

/* NULL where ONNX has no such op. */
OrtModel *onnx_model_create(const problem *job, int variant);

const char *onnx_op_name(const problem *job, int variant);

#endif
