/* The names that a caller gives to values, for explanations. */
#ifndef TILEPOOL_GRAPH_NAMES_H
#define TILEPOOL_GRAPH_NAMES_H

#include "tilepool.h"

/* A zeroed struct holds no names. */
typedef struct {
    char **at; /* by node; NULL for one that has none */
    int count;
} tpi_names;

/* Copies the name, which is UTF-8. */
tp_status tpi_names_set(tpi_names *names, int number, const char *name);

/* The caller frees `to` whatever the status. */
tp_status tpi_names_copy(const tpi_names *from, tpi_names *to);
void tpi_names_free(tpi_names *names);

static inline const char *tpi_name_of(const tpi_names *names, int number) {
    return number < names->count ? names->at[number] : NULL;
}

#endif
