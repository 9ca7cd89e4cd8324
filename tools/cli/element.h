/* What the command knows of each element type. */
#ifndef TILEPOOL_CLI_ELEMENT_H
#define TILEPOOL_CLI_ELEMENT_H

#include "tables/types.h"

static inline size_t element_bytes(tp_type type) { return (size_t)tpi_type_bytes(type); }

/* NumPy's code without its byte order ("f4"), or NULL for a type that the command cannot save. */
const char *numpy_code(tp_type type);

/* TP_TYPE_AUTO if no type has this code. */
tp_type type_of_numpy_code(const char *code);

bool is_zero(tp_type type, const void *data, size_t index);

/* Fills a buffer with the same finite pseudo-random values each time. */
void generate_elements(tp_type type, void *data, size_t bytes);

#endif
