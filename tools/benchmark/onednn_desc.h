/* A problem in oneDNN's terms. The caller destroys every descriptor. */
#ifndef TOOLS_BENCHMARK_ONEDNN_DESC_H
#define TOOLS_BENCHMARK_ONEDNN_DESC_H

#include "tools/benchmark/problem.h"

#include <dnnl.h>

/* Ends the program unless the call succeeded. */
#define ONEDNN_REQUIRE(call) onednn_require(call, #call)
void onednn_require(dnnl_status_t status, const char *call);

dnnl_engine_t onednn_engine(void);
dnnl_memory_desc_t onednn_memory_desc(const tp_tensor *tensor);

/* oneDNN calls its workspace opaque, so this checks that it is laid out as `indices` are. */
void onednn_require_indices(const_dnnl_primitive_desc_t desc, const_dnnl_memory_desc_t indices);

/* Destroys `post_ops`. */
dnnl_primitive_attr_t onednn_attributes(dnnl_post_ops_t post_ops);

/* These results belong to their arguments. */
const_dnnl_memory_desc_t onednn_desc_of(dnnl_memory_t memory);
const char *onednn_kernel(const_dnnl_primitive_desc_t desc);

/* The job's primitive in `layout`, or NULL where oneDNN has none. */
dnnl_primitive_desc_t onednn_pooling_desc(dnnl_engine_t engine, const problem *job,
                                          const operands *data, tp_layout layout);

#endif
