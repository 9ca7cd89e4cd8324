/* The graph that the flags describe, compiled, with its buffers. */
#ifndef TILEPOOL_CLI_JOB_H
#define TILEPOOL_CLI_JOB_H

#include "tilepool.h"
#include "tools/cli/options.h"

typedef struct {
    tp_plan *plan;
    tp_tensor input, output;
    tp_binding bindings[MAX_POST_OPS + 2]; /* the input, the operands, then the output */
    size_t binding_count;
} job;

/* Reads the files. With no input_path, the flags give the input's dims. */
void compile_job(tp_device *device, const options *flags, const char *input_path, job *result);

/* The plan of flags->graph. */
tp_plan *compile_named_graph(tp_device *device, const options *flags);

/* Generates the input if no file gave it, and makes room for the output, which it returns. */
void *allocate_buffers(job *work);

void destroy_job(job *work);

#endif
