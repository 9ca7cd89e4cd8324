/* The graph that the flags describe, compiled, with its buffers. */
#ifndef TILEPOOL_CLI_JOB_H
#define TILEPOOL_CLI_JOB_H

#include "tools/cli/builder.h"

/* Reads the files. With no input_path, the flags give the input's dims. */
void compile_job(tp_device *device, const options *flags, const char *input_path, job *result);

/* The plan of flags->graph. */
tp_plan *compile_named_graph(tp_device *device, const options *flags);

/* The array of the job's output, with no data. */
array output_array(const options *flags, const job *work);

/* Generates the input if no file gave it. The job takes the output's memory, which is `mapped` or,
 * if that is NULL, allocated here. Returns that memory. */
void *allocate_buffers(job *work, void *mapped);

void destroy_job(job *work);

#endif
