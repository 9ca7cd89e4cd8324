/* A pipeline computes several nodes of a stage together, a few rows at a time. The values between
 * them stay in registers, or in rings of rows. */
#ifndef TILEPOOL_KERNELS_PIPELINE_PIPELINE_H
#define TILEPOOL_KERNELS_PIPELINE_PIPELINE_H

#include "src/kernels/pipeline/func.h"
#include "src/kernels/pipeline/options.h"

typedef struct tpi_pipeline tpi_pipeline;

/* Adds a pipeline's funcs. The last is an output. Those that are no input, constant or table have
 * the outputs' N and C, or 1 where they broadcast. */
typedef void tpi_algorithm(const void *context, tpi_funcs *funcs);

/* The thread's floating-point mode must be the default one. */
tp_status tpi_pipeline_create(tpi_algorithm *define, const void *context,
                              const tpi_pipeline_options *options, tpi_pipeline **pipeline);
void tpi_pipeline_destroy(tpi_pipeline *pipeline);

/* Gives the bytes that a run needs, or INT64_MAX if that overflows. */
int64_t tpi_pipeline_workspace_bytes(const tpi_pipeline *pipeline);

/* Stores each output's box, and may overwrite the padding of its last block. Both arrays have an
 * entry for each slot. No output shares memory with an input. */
void tpi_pipeline_run(tpi_pipeline *pipeline, const tpi_view *views, const tpi_box *boxes,
                      void *workspace);

/* Says how it runs, in one line. */
void tpi_pipeline_describe(const tpi_pipeline *pipeline, tpi_text *text);

/* Writes its programs. Each line begins with `new_line`, and each instruction's with `indented`. */
void tpi_pipeline_print(const tpi_pipeline *pipeline, const char *new_line, const char *indented,
                        tpi_text *text);

#endif
