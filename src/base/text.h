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

/* Refuses a string that is not UTF-8. */
tp_status tpi_check_utf8(const char *field, const char *string);

/* Drops the broken character that cutting a UTF-8 string short may leave. */
void tpi_trim_utf8(char *string);

#endif
