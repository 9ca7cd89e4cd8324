/* What the command prints about a device, a plan and its speed. */
#ifndef TILEPOOL_CLI_REPORT_H
#define TILEPOOL_CLI_REPORT_H

#include <stdio.h>

#include "tilepool.h"
#include "tools/cli/job.h"

void print_device(const tp_device *device);
void print_workers(const tp_device *device, FILE *out);
void print_plan(const tp_plan *plan, tp_explain_format format);

/* Runs the job again and again, for about half a second. */
void print_speed(const tp_device *device, const job *work);

#endif
