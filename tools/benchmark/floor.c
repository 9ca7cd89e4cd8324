/* The floor reads the cache lines that the work needs and writes those of its outputs, on OpenMP's
 * threads and the CPU's widest vectors. It leaves nonsense in the outputs. */
#include "tools/benchmark/workload.h"

#include <omp.h>
#include <stdio.h>

typedef struct {
    char *start;
    uint32_t lines;
    bool is_write;
} move;

typedef struct {
    char *moves;
    size_t bytes;
} move_list;

typedef struct {
    bool nontemporal;
    size_t slice_lines; /* a thread moves about this many, of all buffers in proportion, */
    size_t places;      /* at each of so many places in turn, which keeps more prefetchers busy */
} access_order;

typedef struct {
    runner base;
    bool nontemporal;
    int threads;
    move_list programs[]; /* one a thread */
} floor_runner;

/* Volatile keeps the loads, and keeps the stores from becoming a memset. Some CPUs elide stores of
 * zero, so the vector is not zero. */
#define DEFINE_MAKE_MOVES(bits, attributes, store_nontemporal)                                     \
    attributes static void make_moves##bits(move_list list, bool nontemporal) {                    \
        typedef long long vector __attribute__((vector_size((bits) / 8)));                         \
        for (move *next = (move *)list.moves; (char *)next < list.moves + list.bytes; next++) {    \
            vector *line = (vector *)next->start;                                                  \
            const vector *end = (vector *)(next->start + (size_t)next->lines * CACHE_LINE);        \
            if (!next->is_write)                                                                   \
                EACH_VECTOR(void)((volatile vector *)line)[i];                                     \
            else if (nontemporal)                                                                  \
                EACH_VECTOR store_nontemporal(line + i, (vector){1});                              \
            else                                                                                   \
                EACH_VECTOR((volatile vector *)line)[i] = (vector){1};                             \
        }                                                                                          \
    }
#define EACH_VECTOR                                                                                \
    for (; line < end; line += CACHE_LINE / sizeof *line)                                          \
    _Pragma("GCC unroll 4") for (size_t i = 0; i < CACHE_LINE / sizeof *line; i++)

#ifdef __x86_64__
#include <immintrin.h>

DEFINE_MAKE_MOVES(512, __attribute__((target("avx512f"))), _mm512_stream_si512)
DEFINE_MAKE_MOVES(256, __attribute__((target("avx"))), _mm256_stream_si256)
DEFINE_MAKE_MOVES(128, , _mm_stream_si128)

static void make_moves(move_list list, bool nontemporal) {
    bool has_512 = __builtin_cpu_supports("avx512f"), has_256 = __builtin_cpu_supports("avx");
    (has_512 ? make_moves512 : has_256 ? make_moves256 : make_moves128)(list, nontemporal);
    if (nontemporal) _mm_sfence();
}
#else
/* Arm's cores begin to bypass the cache by themselves. */
#define PLAIN_STORE(to, value) (*(to) = (value))
DEFINE_MAKE_MOVES(128, , PLAIN_STORE)
#define make_moves make_moves128
#endif

static bool is_tapped(const problem *job, size_t pixel) {
    const tp_pooling *pooling = &job->pooling;
    const tp_tensor result = problem_result(job);
    bool tapped = true;
    for (int axis = job->src.rank - 3; tapped && axis >= 0; axis--) {
        const size_t size = (size_t)job->src.dims[axis + 2];
        const int64_t stride = pooling->stride[axis];
        int64_t origin = (int64_t)(pixel % size) + pooling->pad_begin[axis];
        tapped = false;
        for (int64_t tap = 0; !tapped && tap < pooling->kernel[axis]; tap++) {
            tapped = origin >= 0 && origin % stride == 0 && origin / stride < result.dims[axis + 2];
            origin -= pooling->dilation[axis];
        }
        pixel /= size;
    }
    return tapped;
}

/* For each line of a forward's source, whether no window taps it. NULL if all are read. */
static bool *unread_lines(const workload *work) {
    if (work->kind != LAYER || work->job.direction == BACKWARD) return NULL;
    const buffer *src = &work->data.inputs[0];
    size_t pixels = pixels_of(&src->tensor), taps = 0;
    size_t pixel_bytes = (size_t)channel_block(&src->tensor) * traits_of(src->tensor.type).bytes;
    bool *tapped = allocate(pixels, sizeof(bool));
    for (size_t i = 0; i < pixels; i++) taps += tapped[i] = is_tapped(&work->job, i);
    bool *unread = taps < pixels ? allocate(src->bytes / CACHE_LINE + 1, sizeof(bool)) : NULL;
    for (size_t at = 0; unread && at < src->bytes; at += CACHE_LINE) {
        size_t pixel = at / pixel_bytes, last = (at + CACHE_LINE - 1) / pixel_bytes;
        while (pixel <= last && !tapped[pixel % pixels]) pixel++;
        unread[at / CACHE_LINE] = pixel > last;
    }
    free(tapped);
    return unread;
}

/* Appends one of `slices` equal parts of each buffer. */
static void append_slice(FILE *program, const operands *data, const bool *unread, size_t slice,
                         size_t slices) {
    for (int i = 0; i < data->input_count + data->output_count; i++) {
        bool is_write = i >= data->input_count;
        const buffer *memory = is_write ? &data->outputs[i - data->input_count] : &data->inputs[i];
        size_t lines = (memory->bytes + CACHE_LINE - 1) / CACHE_LINE;
        size_t line = lines * slice / slices, end = lines * (slice + 1) / slices;
        while (line < end) {
            size_t past = i == 0 && unread ? line : end;
            while (past < end && !unread[past]) past++;
            move next = {(char *)memory->data + line * CACHE_LINE, (uint32_t)(past - line),
                         is_write};
            if (next.lines && !fwrite(&next, sizeof next, 1, program)) err(EXIT_FAILURE, "floor");
            line = past + 1;
        }
    }
}

static void run(runner *base) {
    const floor_runner *self = (floor_runner *)base;
#pragma omp parallel for schedule(static)
    for (int i = 0; i < self->threads; i++) make_moves(self->programs[i], self->nontemporal);
}

static void destroy(runner *base) {
    floor_runner *self = (floor_runner *)base;
    for (int i = 0; i < self->threads; i++) free(self->programs[i].moves);
    free(self);
}

runner *floor_open(const workload *work, int variant) {
    static const access_order orders[FLOOR_VARIANTS] = {
        {false, SIZE_MAX, 1}, {false, 20, 2}, {false, 10, 4}, {true, 20, 2}, {true, 10, 4}};
    const access_order order = orders[variant];
    const int threads = omp_get_max_threads();
    floor_runner *self = allocate(1, sizeof *self + (size_t)threads * sizeof(move_list));
    *self = (floor_runner){{run, .destroy = destroy}, order.nontemporal, threads};

    size_t bytes = 0, places = (size_t)threads * order.places;
    for (int i = 0; i < work->data.input_count; i++) bytes += work->data.inputs[i].bytes;
    for (int i = 0; i < work->data.output_count; i++) bytes += work->data.outputs[i].bytes;
    size_t steps = bytes / CACHE_LINE / places / order.slice_lines + 1;
    bool *unread = unread_lines(work);
    for (size_t thread = 0; thread < (size_t)threads; thread++) {
        move_list *list = &self->programs[thread];
        FILE *program = open_memstream(&list->moves, &list->bytes);
        for (size_t step = 0; step < steps; step++)
            for (size_t place = thread * order.places; place < (thread + 1) * order.places; place++)
                append_slice(program, &work->data, unread, place * steps + step, places * steps);
        fclose(program);
    }
    free(unread);
    return &self->base;
}
