#include "tests/onednn/shapes.h"

#include <criterion/criterion.h>
#include <string.h>

#include "tests/support/shape_table.h"

static const char blanks[] = " \t\r\n";

shape_reader shapes_open(void) { return (shape_reader){.file = open_shape_table(), .number = 1}; }

/* Reads "3x3" into `values`. Returns how many there are, or 0 for anything else. */
static int parse_extents(const char *text, int64_t *values, int capacity) {
    for (int count = 0; count < capacity;) {
        char *end = NULL;
        int64_t value = strtoll(text, &end, 10);
        if (end == text || value < INT32_MIN || value > INT32_MAX) break;
        values[count++] = value;
        if (*end != 'x') return *end ? 0 : count;
        text = end + 1;
    }
    return 0;
}

static problem parse_shape(shape_reader copy) {
    problem job = {0};
    char *rest = NULL;
    job.src.rank = parse_extents(strtok_r(copy.line, blanks, &rest), job.src.dims, TP_MAX_RANK);
    cr_assert_geq(job.src.rank, 3, "line %d has bad dims", copy.number);

    int64_t result[TP_MAX_SPATIAL] = {0};
    int64_t *columns[] = {job.pooling.kernel,    job.pooling.stride,  job.pooling.dilation,
                          job.pooling.pad_begin, job.pooling.pad_end, result};
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++) {
        const char *word = strtok_r(NULL, blanks, &rest);
        cr_assert(word && parse_extents(word, columns[i], TP_MAX_SPATIAL) == job.src.rank - 2,
                  "line %d has a bad column %zu", copy.number, i + 2);
    }
    tp_tensor inferred = problem_result(&job);
    cr_assert_arr_eq(inferred.dims + 2, result, sizeof result, "line %d: other result dims",
                     copy.number);
    return job;
}

bool shapes_next(shape_reader *self, problem *job) {
    while (fgets(self->line, sizeof self->line, self->file)) {
        self->number++;
        if (!self->line[strspn(self->line, blanks)]) continue;
        self->line[strcspn(self->line, "\r\n")] = '\0';
        *job = parse_shape(*self);
        return true;
    }
    fclose(self->file);
    return false;
}
