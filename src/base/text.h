/* Text that callers give, and text that is written for them. */
#ifndef TILEPOOL_BASE_TEXT_H
#define TILEPOOL_BASE_TEXT_H

#include <stdarg.h>

#include "tilepool.h"

/* As snprintf, it counts what does not fit. */
typedef struct {
    char *at;
    size_t capacity, length;
} tpi_text;

__attribute__((format(printf, 2, 3))) void tpi_text_put(tpi_text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void tpi_text_vput(tpi_text *text, const char *format,
                                                         va_list arguments);

/* Writes a caller's UTF-8 name so that it cannot end its line, nor, if `quoted`, a label of
 * Graphviz's, nor be taken there for an escape or an entity. */
void tpi_text_put_name(tpi_text *text, const char *name, bool quoted);

/* Refuses a string that is not UTF-8. */
tp_status tpi_check_utf8(const char *field, const char *string);

/* Drops the broken character that cutting a UTF-8 string short may leave. */
void tpi_trim_utf8(char *string);

/* Copies the whole characters of a UTF-8 string that fit, with their terminator. */
void tpi_copy_utf8(char *to, size_t capacity, const char *string);

#endif
