#include "tools/benchmark/floor.h"

#include "tools/benchmark/floor_moves.h"

#include <err.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = MAX_INPUTS + MAX_OUTPUTS };

typedef struct {
    bool streaming;
    size_t slice_lines; /* a thread moves about this many, of all buffers in proportion, */
    size_t lanes;       /* at each of so many places in turn, which keeps more prefetchers busy */
} access_order;

typedef struct {
    move *moves;
    size_t count, capacity;
} move_list;

/* The lines of one buffer that must move, in order, and a reader's place among them. */
typedef struct {
    move_list runs;
    size_t lines;
    size_t run, lines_before_run;
} traffic;

typedef struct {
    runner base;
    bool streaming;
    int threads;
    move_list *programs; /* one a thread */
} floor_runner;

static void append(move_list *list, move added) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        move *grown = reallocarray(list->moves, list->capacity, sizeof(move));
        if (!grown) errx(EXIT_FAILURE, "out of memory");
        list->moves = grown;
    }
    list->moves[list->count++] = added;
}

/* Adds the lines that hold bytes [begin, end), which lie after all that was added before. */
static void touch(traffic *self, const buffer *memory, size_t begin, size_t end, bool is_write) {
    char *first = (char *)memory->data + begin / CACHE_LINE * CACHE_LINE;
    char *past = (char *)memory->data + (end + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (self->runs.count) {
        move last = self->runs.moves[self->runs.count - 1];
        if (first <= last.start + (size_t)last.lines * CACHE_LINE) {
            first = last.start;
            self->runs.count--;
            self->lines -= last.lines;
        }
    }
    uint32_t lines = (uint32_t)((past - first) / CACHE_LINE);
    append(&self->runs, (move){first, lines, is_write});
    self->lines += lines;
}

static bool is_tapped(const tp_pooling *pooling, int axis, int64_t outputs, int64_t position) {
    for (int64_t tap = 0; tap < pooling->kernel[axis]; tap++) {
        int64_t origin = position + pooling->pad_begin[axis] - tap * pooling->dilation[axis];
        int64_t stride = pooling->stride[axis];
        if (origin >= 0 && origin % stride == 0 && origin / stride < outputs) return true;
    }
    return false;
}

/* For each pixel of a plane, whether some window has a tap on it. */
static bool *tapped_pixels(const problem *job, size_t *count) {
    tp_tensor result = problem_result(job);
    bool *tapped = allocate(1, sizeof(bool));
    tapped[0] = true;
    *count = 1;
    for (int axis = job->src.rank - 3; axis >= 0; axis--) {
        size_t size = (size_t)job->src.dims[axis + 2];
        bool *outer = allocate(size * *count, sizeof(bool));
        for (size_t at = 0; at < size; at++)
            if (is_tapped(&job->pooling, axis, result.dims[axis + 2], (int64_t)at))
                for (size_t i = 0; i < *count; i++) outer[at * *count + i] = tapped[i];
        free(tapped);
        tapped = outer;
        *count *= size;
    }
    return tapped;
}

static void touch_windows(traffic *self, const buffer *src, const problem *job) {
    size_t pixels = 0;
    bool *tapped = tapped_pixels(job, &pixels);
    size_t pixel_bytes = (size_t)channel_block(&src->tensor) * traits_of(src->tensor.type).bytes;
    for (size_t plane = 0; plane < src->bytes; plane += pixels * pixel_bytes) {
        for (size_t begin = 0; begin < pixels;) {
            const bool *gap = memchr(tapped + begin, false, pixels - begin);
            size_t end = gap ? (size_t)(gap - tapped) : pixels;
            if (end > begin)
                touch(self, src, plane + begin * pixel_bytes, plane + end * pixel_bytes, false);
            begin = end + 1;
        }
    }
    free(tapped);
}

static int list_traffic(traffic *all, const problem *job, const operands *data) {
    int count = 0;
    if (job && job->direction != BACKWARD) touch_windows(&all[count++], &data->inputs[0], job);
    for (; count < data->input_count; count++)
        touch(&all[count], &data->inputs[count], 0, data->inputs[count].bytes, false);
    for (int i = 0; i < data->output_count; i++)
        touch(&all[count++], &data->outputs[i], 0, data->outputs[i].bytes, true);
    return count;
}

/* Appends one of `slices` equal parts of a buffer's lines. A reader only goes forward. */
static void append_slice(move_list *program, traffic *reader, size_t slice, size_t slices) {
    size_t end = reader->lines * (slice + 1) / slices;
    for (size_t line = reader->lines * slice / slices; line < end;) {
        move run = reader->runs.moves[reader->run];
        size_t skipped = line - reader->lines_before_run;
        if (skipped >= run.lines) {
            reader->lines_before_run += run.lines;
            reader->run++;
            continue;
        }
        size_t lines = run.lines - skipped < end - line ? run.lines - skipped : end - line;
        append(program, (move){run.start + skipped * CACHE_LINE, (uint32_t)lines, run.is_write});
        line += lines;
    }
}

static void write_programs(floor_runner *self, const traffic *all, int count, access_order order) {
    size_t lines = 0;
    for (int i = 0; i < count; i++) lines += all[i].lines;
    size_t lanes = (size_t)self->threads * order.lanes;
    size_t steps = lines / lanes / order.slice_lines + 1;
    traffic(*readers)[MAX_OPERANDS] = allocate(lanes, sizeof *readers);
    for (size_t lane = 0; lane < lanes; lane++)
        for (int i = 0; i < count; i++) readers[lane][i] = all[i];
    for (size_t step = 0; step < steps; step++)
        for (size_t lane = 0; lane < lanes; lane++)
            for (int i = 0; i < count; i++)
                append_slice(&self->programs[lane / order.lanes], &readers[lane][i],
                             lane * steps + step, lanes * steps);
    free(readers);
}

static void run(runner *base) {
    const floor_runner *self = (floor_runner *)base;
#pragma omp parallel for schedule(static)
    for (int i = 0; i < self->threads; i++)
        make_moves(self->programs[i].moves, self->programs[i].count, self->streaming);
}

static void destroy(runner *base) {
    floor_runner *self = (floor_runner *)base;
    for (int i = 0; i < self->threads; i++) free(self->programs[i].moves);
    free(self->programs);
    free(self);
}

runner *floor_open(const problem *job, const operands *data, int variant) {
    static const access_order orders[FLOOR_VARIANTS] = {
        {false, SIZE_MAX, 1}, {false, 20, 2}, {false, 10, 4}, {true, 20, 2}, {true, 10, 4}};
    floor_runner *self = allocate(1, sizeof *self);
    self->base = (runner){.run = run, .destroy = destroy};
    self->streaming = orders[variant].streaming;
    self->threads = omp_get_max_threads();
    self->programs = allocate((size_t)self->threads, sizeof(move_list));

    traffic all[MAX_OPERANDS] = {0};
    int count = list_traffic(all, job, data);
    write_programs(self, all, count, orders[variant]);
    for (int i = 0; i < count; i++) free(all[i].runs.moves);
    return &self->base;
}
