/* The timeline that --trace asks for. Without that flag, these do nothing. */
#ifndef TILEPOOL_CLI_TRACE_H
#define TILEPOOL_CLI_TRACE_H

#include "tilepool.h"
#include "tools/cli/options.h"

/* Refuses a name that the command has another use for. `input` and `output` may be NULL. */
void check_trace_path(const options *flags, const char *input, const char *output);

tp_trace *start_trace(tp_device *device, const options *flags);

/* Writes the trace and destroys it. */
void finish_trace(tp_trace *trace, const options *flags);

#endif
