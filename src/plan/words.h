/* The phrases that the explanation and the picture of a plan share. Values are named as the
 * caller's nodes are numbered: %2, and %2' or %2'' for the other forms that the compiler gave one.
 */
#ifndef TILEPOOL_PLAN_WORDS_H
#define TILEPOOL_PLAN_WORDS_H

#include "src/plan/plan.h"

typedef struct {
    tpi_text text;
    const tp_plan *plan;
    bool quoted;          /* the text goes between Graphviz's quotes */
    const char *new_line; /* within a step */
} tpi_writer;

__attribute__((format(printf, 2, 3))) void tpi_put(tpi_writer *out, const char *format, ...);

/* With the caller's name for it, if it has one. */
void tpi_put_number(tpi_writer *out, int number);
void tpi_put_value(tpi_writer *out, int node);
void tpi_put_tensor(tpi_writer *out, const tpi_tensor *tensor);

/* Its name and its tensor. */
void tpi_put_slot(tpi_writer *out, const tpi_slot *slot);

/* What the step computes, with which kernel, and for a conversion why. */
void tpi_put_step(tpi_writer *out, const tpi_stage *stage, const tpi_step *step);

/* Its grid and its bytes. */
void tpi_put_stage_heading(tpi_writer *out, int number);
void tpi_put_plan_heading(tpi_writer *out);

/* For a trace: the stage's number, what it stores and its ops. `memory` is a tpi_memory. */
void tpi_put_stage_name(const void *stage, void *memory, tpi_text *name);

/* Why a later stage reads the node's value; NULL if none does. */
const char *tpi_boundary_reason(const tp_plan *plan, int node);

void tpi_write_text(tpi_writer *out);
void tpi_write_graphviz(tpi_writer *out);

#endif
