#include "tests/support/shape_table.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/skip.h"

FILE *open_shape_table(void) {
    const char *path = getenv("TILEPOOL_ONEDNN_SHAPES");
    if (!path || !*path) SKIP("TILEPOOL_ONEDNN_SHAPES names no table");
    FILE *file = fopen(path, "re");
    cr_assert_not_null(file, "cannot read TILEPOOL_ONEDNN_SHAPES=%s", path);
    char header[256];
    cr_assert(fgets(header, sizeof header, file) && strstr(header, "pad_end"), "no header line");
    return file;
}
