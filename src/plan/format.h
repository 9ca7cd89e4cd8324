/* The phrases that a plan's explanation, its picture and its trace share. Values are named as the
 * caller's nodes are numbered: %2, and %2' or %2'' for the other forms that the compiler gave it.
 */
#ifndef TILEPOOL_PLAN_FORMAT_H
#define TILEPOOL_PLAN_FORMAT_H

#include "src/plan/plan.h"

typedef struct {
    tpi_text text;
    const tp_plan *plan;
    bool quoted;          /* the text goes between Graphviz's quotes */
    bool has_programs;    /* each pipeline is followed by its row programs */
    const char *new_line; /* what parts the lines of one step or heading */
} tpi_writer;

__attribute__((format(printf, 2, 3))) void tpi_put(tpi_writer *out, const char *format, ...);

/* These two add the caller's name for the value, if it has one. */
void tpi_put_number(tpi_writer *out, int number);
void tpi_put_value(tpi_writer *out, int node);

void tpi_put_tensor(tpi_writer *out, const tpi_tensor *tensor);

/* Writes a slot's value and its tensor. */
void tpi_put_slot(tpi_writer *out, const tpi_slot *slot);

/* Writes what the step computes, with which kernel, and for a copy why. */
void tpi_put_step(tpi_writer *out, const tpi_stage *stage, const tpi_step *step);

/* Writes how the pipeline runs that ends with this step. */
void tpi_put_pipeline(tpi_writer *out, const tpi_step *last);

/* Writes a stage's grid and its bytes. */
void tpi_put_stage_heading(tpi_writer *out, int number);
void tpi_put_plan_heading(tpi_writer *out);

/* Names a stage in a trace, by its number, its sinks and its ops. `memory` is a tpi_memory. */
void tpi_put_stage_name(const void *stage, void *memory, tpi_text *name);

/* Gives NULL for a number that is no policy. */
const char *tpi_policy_name(tp_layout_policy policy);

#endif
