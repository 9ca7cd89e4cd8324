/* What a plan's explanation says. */
#ifndef TESTS_SUPPORT_EXPLANATION_H
#define TESTS_SUPPORT_EXPLANATION_H

#include "tilepool.h"

/* The caller frees the text. */
char *explanation_of(const tp_plan *plan, tp_explain_format format);

int64_t count_mentions(const char *text, const char *phrase);

typedef struct {
    int64_t generated, interpreted;
} pipeline_counts;

pipeline_counts count_pipelines(const tp_plan *plan);

#endif
