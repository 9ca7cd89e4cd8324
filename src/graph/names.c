#include "src/graph/names.h"

#include <string.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/base/text.h"

/* Graphviz refuses a very long label. */
enum { MAX_NAME_BYTES = 255 };

static tp_status make_room(tpi_names *names, int number) {
    if (number < names->count) return TP_OK;
    const int count = 2 * number + 1;
    char **grown = tpi_grow(names->at, (size_t)names->count, (size_t)count, sizeof *grown);
    if (!grown) return TP_OUT_OF_MEMORY;
    while (names->count < count) grown[names->count++] = NULL;
    names->at = grown;
    return TP_OK;
}

tp_status tpi_names_set(tpi_names *names, int number, const char *name) {
    if (!name) return TPI_INVALID("name is NULL");
    TPI_TRY(tpi_check_utf8("name", name));
    TPI_TRY(make_room(names, number));
    const size_t bytes = strnlen(name, MAX_NAME_BYTES);
    char *copy = tpi_alloc(bytes + 1, 1);
    if (!copy) return TP_OUT_OF_MEMORY;
    tpi_copy_utf8(copy, bytes + 1, name);
    tpi_free(names->at[number]);
    names->at[number] = copy;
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
