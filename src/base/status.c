#include "src/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[TPI_MESSAGE_BYTES];

const char *tp_last_error(void) { return message; }

const char *tp_version(void) { return TP_VERSION; }

void tpi_set_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

void tpi_prefix_error(const char *format, ...) {
    char prefix[TPI_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);

    char cause[TPI_MESSAGE_BYTES];
    memcpy(cause, message, sizeof cause);
    tpi_set_error("%s: %s", prefix, cause);
}

tp_status tpi_check_reserved(const char *descriptor, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (words[i] != 0) return TPI_INVALID("%s.reserved[%zu] is not zero", descriptor, i);
    }
    return TP_OK;
}
