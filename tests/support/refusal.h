/* Checks that a call fails as the header promises: a status, a message, and nothing printed. */
#ifndef TESTS_SUPPORT_REFUSAL_H
#define TESTS_SUPPORT_REFUSAL_H

#include "tilepool.h"

/* The message must hold one of `fields`, which '|' separates, as a whole word. */
#define EXPECT_STATUS(call, status, fields)                                                        \
    (refusal_begin(fields), refusal_end((call), (status), (fields), __LINE__))

#define EXPECT_INVALID(call, fields) EXPECT_STATUS(call, TP_INVALID_ARGUMENT, fields)

void refusal_begin(const char *fields);
void refusal_end(tp_status got, tp_status wanted, const char *fields, int line);

/* Compiles and destroys the graph, and expects a plan only on success. */
tp_status compile_and_destroy(tp_graph *graph, const tp_compile_options *options);

/* The status of compiling one pool of one input. */
tp_status compile_pool(const tp_tensor *src, const tp_pooling *pooling);

#endif
