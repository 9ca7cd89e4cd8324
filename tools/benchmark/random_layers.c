#include "tools/benchmark/random_layers.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEAST_ELEMENTS = 1 << 15, MOST_ELEMENTS = 1 << 22 };

typedef struct {
    unsigned short state[3];
} dice;

static int between(dice *from, int low, int high) {
    return low + (int)(erand48(from->state) * (high - low + 1));
}

static bool one_in(dice *from, int odds) { return between(from, 1, odds) == 1; }

/* Each doubling is as likely. */
static int scaled_between(dice *from, int low, int high) {
    return (int)(low * pow((high + 1.0) / low, erand48(from->state)));
}

typedef struct {
    int size, kernel, stride, pad_begin, pad_end;
} axis;

static axis draw_window(dice *from, int most_taps) {
    const int kernel = one_in(from, 3) ? between(from, 2, 3) : scaled_between(from, 2, most_taps);
    const int strides[] = {1, 2, kernel, between(from, 1, kernel)};
    const int stride = strides[between(from, 0, 3)];
    const int pad = one_in(from, 2) ? (kernel - 1) / 2 : 0;
    return (axis){0, kernel, stride, pad, pad};
}

/* Ceil mode, in the form that frameworks hand to oneDNN: as more padding at the end. */
static void round_up(axis *self) {
    const int spare = (self->size + 2 * self->pad_begin - self->kernel) % self->stride;
    const int more = spare ? self->stride - spare : 0;
    if (self->pad_end + more < self->kernel) self->pad_end += more;
}

static int draw_channels(dice *from) {
    const int channels = scaled_between(from, 12, 1024);
    return one_in(from, 2) ? channels : (channels + 7) / 8 * 8;
}

/* Returns the elements of a plane. */
static double draw_axes(dice *from, int count, axis *axes) {
    static const int most_sizes[] = {4000, 160, 40}, most_taps[] = {15, 15, 5};
    const bool ceil_mode = one_in(from, 3), is_square = !one_in(from, 6);
    double elements = 1;
    for (int i = 0; i < count; i++) {
        axes[i] = i > 0 && is_square ? axes[0] : draw_window(from, most_taps[count - 1]);
        if (i == 0 || !is_square || one_in(from, 3))
            axes[i].size = scaled_between(from, axes[i].kernel + 4, most_sizes[count - 1]);
        elements *= axes[i].size;
    }
    for (int i = 0; ceil_mode && i < count; i++) round_up(&axes[i]);
    return elements;
}

static void put_fields(FILE *text, char before, const axis *axes, int count, size_t field) {
    for (int i = 0; i < count; i++)
        fprintf(text, "%c%d", i ? 'x' : before, *(const int *)((const char *)&axes[i] + field));
}

static void draw_shape(dice *from, FILE *text) {
    const int count = one_in(from, 5) ? 1 + 2 * between(from, 0, 1) : 2;
    axis axes[TP_MAX_SPATIAL] = {0};
    int batch = 0, channels = 0;
    for (double elements = 0; elements < LEAST_ELEMENTS || elements > MOST_ELEMENTS;) {
        batch = one_in(from, 2) ? 1 : scaled_between(from, 2, 32);
        channels = draw_channels(from);
        elements = draw_axes(from, count, axes) * batch * channels;
    }
    const tp_pool_kind kind = one_in(from, 2) ? TP_POOL_MAX : (tp_pool_kind)between(from, 1, 2);
    fprintf(text, "%s %dx%d", pool_kind_name(kind), batch, channels);
    put_fields(text, 'x', axes, count, offsetof(axis, size));
    put_fields(text, ' ', axes, count, offsetof(axis, kernel));
    put_fields(text, ' ', axes, count, offsetof(axis, stride));
    put_fields(text, ' ', axes, count, offsetof(axis, pad_begin));
    put_fields(text, ':', axes, count, offsetof(axis, pad_end));
}

random_layer *draw_layers(int count, unsigned seed) {
    dice from = {{0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)}};
    random_layer *layers = allocate((size_t)count, sizeof *layers);
    for (random_layer *next = layers; next != layers + count; next++) {
        FILE *text = fmemopen(next->shape, sizeof next->shape, "w");
        if (!text) err(EXIT_FAILURE, "cannot write a shape");
        draw_shape(&from, text);
        fclose(text);
        next->type_ticket = (unsigned)nrand48(from.state) >> 8;
        next->direction_ticket = (unsigned)nrand48(from.state) >> 8;
    }
    return layers;
}
