/* The geometries of oneDNN's pooling tests, from a file that is no part of this repository. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/draw.h"
#include "tests/support/shape_table.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

/* Reads a column such as 3x3, and returns how many numbers it has. */
static int read_column(char **cursor, int64_t *numbers, int capacity) {
    int count = 0;
    do {
        char *start = *cursor + (count > 0);
        cr_assert_lt(count, capacity, "too many axes at %s", start);
        numbers[count++] = strtoll(start, cursor, 10);
        cr_assert_neq(*cursor, start, "no number at %s", start);
    } while (**cursor == 'x');
    return count;
}

typedef struct {
    tp_tensor src;
    tp_pooling pooling;
    int64_t out[TP_MAX_SPATIAL];
} shape_row;

static shape_row parse_row(char *line) {
    shape_row row = {0};
    row.src.rank = read_column(&line, row.src.dims, TP_MAX_RANK);
    int64_t *columns[] = {row.pooling.kernel,    row.pooling.stride,  row.pooling.dilation,
                          row.pooling.pad_begin, row.pooling.pad_end, row.out};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        cr_assert_eq(read_column(&line, columns[i], TP_MAX_SPATIAL), row.src.rank - 2);
    return row;
}

/* All three kinds go in turn to each layout of a small shape, and to one of a large shape. */
static void check_row(shape_row row, int number) {
    scenario *s = scenario_create((uint64_t)number);
    int src = add_input(s, row.src, DATA_RANDOM);
    for (tp_pool_kind kind = TP_POOL_MAX; kind <= TP_POOL_AVG_EXCLUDE_PAD; kind++) {
        row.pooling.kind = kind;
        int out = add_output(s, add_pool(s, src, row.pooling));
        for (int i = 0; i < row.src.rank - 2; i++)
            cr_assert_eq(shape_of(s, out).dims[2 + i], row.out[i], "row %d, axis %d", number, i);
        for (int turn = 0; turn < (ref_count(&row.src) < 100000 ? 4 : 1); turn++) {
            s->nodes[src].tensor.layout = (tp_layout)(TP_NCSP + (number + (int)kind + turn) % 4);
            check_on_every_isa(s);
        }
        scenario_truncate(s, 1);
    }
    scenario_destroy(s);
}

Test(shapes, onednn) {
    FILE *file = open_shape_table();
    char line[256];
    int rows = 0;
    int percent = scaled(100);
    while (fgets(line, sizeof line, file)) {
        if (line[strspn(line, " \t\r\n")] == 0) continue;
        if (rows * percent % 100 < percent) check_row(parse_row(line), rows + 1);
        rows++;
    }
    (void)fclose(file);
    cr_assert_gt(rows, 0);
}
