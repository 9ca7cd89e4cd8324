#include "src/graph/names.h"

#include <string.h>

#include "src/base/alloc.h"
#include "src/base/status.h"

/* The bytes of the well-formed UTF-8 character at `text`, or 0. */
static int character_bytes(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80) return 1;
    const int bytes = __builtin_clz(~((uint32_t)*text << 24));
    if (bytes < 2 || bytes > 4) return 0;
    uint32_t code = *text & (0x7fU >> bytes);
    for (int i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= least[bytes] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? bytes : 0;
}

static tp_status check_text(const char *name) {
    if (!name) return TPI_INVALID("name is NULL");
    for (size_t at = 0, bytes; name[at]; at += bytes) {
        bytes = (size_t)character_bytes((const unsigned char *)name + at);
        if (bytes == 0) return TPI_INVALID("name is not UTF-8 at byte %zu", at);
    }
    return TP_OK;
}

static tp_status make_room(tpi_names *names, int number) {
    if (number < names->count) return TP_OK;
    const int count = 2 * number + 1;
    char **grown = tpi_resize(names->at, (size_t)count, sizeof *grown);
    if (!grown) return TP_OUT_OF_MEMORY;
    while (names->count < count) grown[names->count++] = NULL;
    names->at = grown;
    return TP_OK;
}

tp_status tpi_names_set(tpi_names *names, int number, const char *name) {
    TPI_TRY(check_text(name));
    TPI_TRY(make_room(names, number));
    const size_t bytes = strlen(name) + 1;
    char *copy = tpi_alloc(bytes, 1);
    if (!copy) return TP_OUT_OF_MEMORY;
    tpi_free(names->at[number]);
    names->at[number] = memcpy(copy, name, bytes);
    return TP_OK;
}

tp_status tpi_names_copy(const tpi_names *from, tpi_names *to) {
    for (int number = from->count - 1; number >= 0; number--) {
        if (from->at[number]) TPI_TRY(tpi_names_set(to, number, from->at[number]));
    }
    return TP_OK;
}

void tpi_names_free(tpi_names *names) {
    for (int number = 0; number < names->count; number++) tpi_free(names->at[number]);
    tpi_free(names->at);
    *names = (tpi_names){0};
}
