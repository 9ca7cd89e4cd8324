#include "tests/support/explanation.h"

#include <stdlib.h>
#include <string.h>

#include "tests/reference/array.h"
#include "tests/support/require.h"

char *explanation_of(const tp_plan *plan, tp_explain_format format) {
    size_t length = 0;
    REQUIRE_OK(tp_plan_explain(plan, format, NULL, 0, &length));
    char *text = ref_allocate((int64_t)length + 1, 1);
    REQUIRE_OK(tp_plan_explain(plan, format, text, length + 1, NULL));
    return text;
}

/* A sanitizer's strstr measures the whole text at each call. */
int64_t count_mentions(const char *text, const char *phrase) {
    const size_t length = strlen(phrase);
    int64_t count = 0;
    for (; *text; text++) count += *text == *phrase && strncmp(text, phrase, length) == 0;
    return count;
}

pipeline_counts count_pipelines(const tp_plan *plan) {
    char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
    const pipeline_counts counts = {count_mentions(text, ", generated for "),
                                    count_mentions(text, ", interpreted for ")};
    free(text);
    return counts;
}
