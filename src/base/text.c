#include "src/base/text.h"

#include <stdio.h>
#include <string.h>

#include "src/base/status.h"

void tpi_text_vput(tpi_text *text, const char *format, va_list arguments) {
    const size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
    text->length +=
        (size_t)vsnprintf(room ? text->at + text->length : NULL, room, format, arguments);
}

void tpi_text_put(tpi_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tpi_text_vput(text, format, arguments);
    va_end(arguments);
}

/* The bytes of the well-formed character at `text`, or 0. */
static size_t character_bytes(const unsigned char *text) {
    static const uint32_t min[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80) return *text != 0;
    const size_t bytes = (size_t)__builtin_clz(~((uint32_t)*text << 24));
    if (bytes < 2 || bytes > 4) return 0;
    uint32_t code = *text & (0x7fU >> bytes);
    for (size_t i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= min[bytes] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? bytes : 0;
}

static size_t well_formed_bytes(const char *string) {
    size_t length = 0;
    for (size_t bytes = 1; bytes > 0; length += bytes)
        bytes = character_bytes((const unsigned char *)string + length);
    return length;
}

tp_status tpi_check_utf8(const char *field, const char *string) {
    const size_t length = well_formed_bytes(string);
    return string[length] ? TPI_INVALID("%s is not UTF-8 at byte %zu", field, length) : TP_OK;
}

void tpi_trim_utf8(char *string) { string[well_formed_bytes(string)] = '\0'; }

void tpi_copy_utf8(char *to, size_t capacity, const char *string) {
    const size_t length = strnlen(string, capacity - 1);
    memcpy(to, string, length);
    to[length] = '\0';
    if (string[length]) tpi_trim_utf8(to);
}

void tpi_text_put_name(tpi_text *text, const char *name, bool quoted) {
    const char *const backslash = quoted ? "\\\\" : "\\";
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at < ' ' || *at == 0x7f) {
            tpi_text_put(text, "%sx%02x", backslash, *at);
        } else if (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe) {
            /* XML has no U+FFFE or U+FFFF, so a picture with one would not open. */
            at += 2;
            tpi_text_put(text, "%sufff%c", backslash, *at == 0xbe ? 'e' : 'f');
        } else if (quoted && *at == '&') {
            tpi_text_put(text, "&amp;");
        } else {
            tpi_text_put(text, "%s%c", quoted && (*at == '"' || *at == '\\') ? "\\" : "", *at);
        }
    }
}
