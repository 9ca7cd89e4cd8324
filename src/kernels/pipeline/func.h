/* A pipeline's algorithm, as a list of funcs. As in Halide, a func defines a value at each place of
 * a tensor, from earlier funcs, and says nothing of where that value is kept or when it is made.
 * Lowerings add funcs. If memory runs out, the calls go on giving func 0, and `has_failed` is set.
 */
#ifndef TILEPOOL_KERNELS_PIPELINE_FUNC_H
#define TILEPOOL_KERNELS_PIPELINE_FUNC_H

#include "src/base/border.h"
#include "src/base/op.h"
#include "src/kernels/cpu.h"
#include "src/kernels/ir/builder.h"

enum { TPI_MAX_TAPS = 16, TPI_MAX_ARGUMENTS = 2 * TPI_MAX_TAPS };

/* With so many channels, a short window is within the reach of a row program in any layout. */
enum { TPI_MAX_SHORT_WINDOW_CHANNELS = 1 << 16 };

typedef enum {
    TPI_FUNC_INPUT,
    TPI_FUNC_CONSTANT,
    TPI_FUNC_TABLE,      /* a number for each place along one axis */
    TPI_FUNC_MAP,        /* an elementwise node; its arguments broadcast */
    TPI_FUNC_FORMULA,    /* like a map, but a lowering gives its instructions */
    TPI_FUNC_WINDOW,     /* reduces its taps along one axis */
    TPI_FUNC_MERGE,      /* reduces its arguments, as if they were the taps of a window */
    TPI_FUNC_INTERLEAVE, /* of n arguments: place x is place x / divisor of argument x % n */
    TPI_FUNC_OUTPUT,
} tpi_func_kind;

/* Memory that outlives a run of the pipeline. */
typedef struct {
    int slot;           /* where a run finds its view and, for an output, its box */
    tpi_tensor tensor;  /* with the strides of that view */
    bool is_prefetched; /* no cache is likely to hold it */
    /* An input may be its view with this border around it. It then has the padded dims. */
    const tpi_pad_op *pad;
    /* Or it may be the one place of its view that lies at this offset, in bytes. */
    bool is_weight;
    int64_t offset;
    /* The rest is for outputs. */
    bool is_nontemporal;
    int box_class;         /* outputs of one class have equal boxes in each tile */
    bool holds_all_needed; /* each tile's box has all that the pipeline needs of its argument */
    tpi_box first_box;     /* in the first tile. Along an axis that is not cut, all tiles have it */
} tpi_func_memory;

/* A position numbers a tap, so that those of a window ascend in row-major order. It lies from -2^29
 * up to -2^28, so a tap that does not compete for the least can have a 0, which is the cheapest to
 * select. That of a NaN is mirrored to far below those, so the least of several is that of the last
 * NaN, if there is one. */
enum { TPI_FIRST_POSITION = -(1 << 29), TPI_POSITION_MIRROR = TPI_FIRST_POSITION / 2 * 5 };

typedef enum {
    TPI_REDUCE_SUM, /* of f32 or f64, whose taps are first added in pairs, or of integers */
    TPI_REDUCE_MAX, /* of f32, f64 or integers; a NaN wins */
    /* These two have a second argument for each tap, its position, and give that of the maximum.
     * Along W, positions count from each window's first tap. */
    TPI_REDUCE_ARGMAX,
    TPI_REDUCE_ORDERED_ARGMAX, /* the positions ascend, and none is mirrored */
} tpi_reduction;

/* Place x takes tap i from place x * stride + offsets[i] of argument i. A tap outside its argument
 * counts for nothing. If some can be outside, the taps of a maximum have one argument. If all are,
 * the result is its nearest place or the least value, and must go into a maximum that has that
 * place. */
typedef struct {
    tpi_reduction reduction;
    int axis; /* TPI_D, TPI_H or TPI_W */
    int tap_count;
    bool has_no_nan;
    int64_t stride;
    /* A maximum may take a tap in place of one that is some dilations further out. */
    int64_t dilation;
    int64_t offsets[TPI_MAX_TAPS];
    int divisor; /* of an interleave: its count of arguments, or 1 */
    int weights; /* if not 0, a sum takes tap i times func weights + i, which is an input */
    /* If it has one, a tap outside is the place that the border repeats, which is another tap. */
    tp_border border;
    /* If it has one, its argument is padded. The taps at tpi_fold_first and tpi_fold_last then
     * stand for the place in either pad that repeats x, and are 0 if none does. */
    tpi_fold fold;
} tpi_func_window;

/* The first four are f32, and have a number for each window of a pool. The last is an s32. */
typedef enum {
    TPI_TABLE_OF_DIVISORS,
    TPI_TABLE_OF_RECIPROCALS,
    TPI_TABLE_OF_RATIOS, /* of the kernel to the divisor, so 1 for a whole window */
    TPI_TABLE_OF_TAPS,
    TPI_TABLE_OF_POSITIONS /* floor((x * stride + offset) / divisor) * unit + base, which wraps */
} tpi_table_kind;

typedef struct {
    tpi_table_kind kind;
    int axis;
    const tpi_pool_op *op; /* outlives the pipeline */
    int64_t stride, offset, divisor, unit, base;
} tpi_func_table;

typedef struct tpi_func tpi_func;

typedef struct {
    tpi_ir_value (*build)(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *arguments);
    int instructions;      /* an estimate */
    bool keeps_zeros;      /* it is 0 where its first argument is, if the others are finite */
    bool has_16_bit_lanes; /* it works on each half of a word alike */
    /* To it, an s64 is a flat index in 32 bits, so it needs no lanes of 64. It reads one that is no
     * u32 as -1, and gives none that is negative. */
    bool has_short_indices;
    int32_t numbers[2]; /* for `build` */
} tpi_formula;

struct tpi_func {
    tpi_func_kind kind;
    tp_type type;
    int64_t dims[TPI_AXES];
    int64_t extents[TPI_AXES]; /* the most that one tile needs */
    int argument_count, arguments[TPI_MAX_ARGUMENTS];
    uint64_t margin;         /* the element that windows along W find past the ends of its rows */
    tp_border margin_border; /* if it has one, they find that border's copies instead */
    tpi_fold fold;           /* of the window along W that reads it */
    bool needs_ring;         /* it is stored, however cheap it is */
    union {
        tpi_func_memory memory;
        double constant; /* an f32 or an f64; a 0 serves as any type */
        tpi_func_table table;
        tpi_map_op map;
        tpi_formula formula;
        tpi_func_window window; /* of a merge and an interleave too */
    };
};

typedef struct {
    tpi_func *at;
    int count, capacity;
    bool has_failed;
    /* A sum may leave f32's range although its average does not. A lowering that builds one sets
     * `may_overflow`. If a tile then raises the overflow flag, it is run again on funcs that were
     * built with `avoids_overflow`. Those must give the same bits wherever the first were finite.
     */
    bool may_overflow, avoids_overflow;
} tpi_funcs;

/* The first func is an input or a constant. If adding that one fails, nothing more may be added. */
int tpi_func_add(tpi_funcs *funcs, const tpi_func *func);

int tpi_func_constant(tpi_funcs *funcs, float number);
int tpi_func_number(tpi_funcs *funcs, tp_type type, double number);

/* Adds a map or a formula, whose dims are those that its own and its arguments' broadcast to. */
int tpi_func_pointwise(tpi_funcs *funcs, tpi_func func);

/* Adds a formula of up to three arguments. Those that it lacks are negative. */
static inline int tpi_func_formula(tpi_funcs *funcs, tp_type type, tpi_formula formula, int a,
                                   int b, int c) {
    return tpi_func_pointwise(funcs, (tpi_func){TPI_FUNC_FORMULA, type,
                                                .argument_count = 1 + (b >= 0) + (c >= 0),
                                                .arguments = {a, b, c}, .formula = formula});
}

int tpi_func_table_of(tpi_funcs *funcs, tpi_func_table table, int64_t dim, int64_t extent);

/* Gives x, but 0 in the spare channels of the output's last block. Its channels count within s32.
 */
int tpi_func_zero_padding(tpi_funcs *funcs, const tpi_func *output, int x);

static inline int tpi_func_convert(tpi_funcs *funcs, int x, tp_type type) {
    return tpi_func_pointwise(funcs,
                              (tpi_func){TPI_FUNC_MAP, type, .argument_count = 1, .arguments = {x},
                                         .map = {.kind = TPI_MAP_CONVERT}});
}

static inline int tpi_func_as(tpi_funcs *funcs, int x, tp_type type) {
    return funcs->at[x].type == type ? x : tpi_func_convert(funcs, x, type);
}

/* The next three give this type: f64 if a value is one, and else f32. */
static inline tp_type tpi_func_float_type(const tpi_funcs *funcs, int a, int b) {
    return funcs->at[a].type == TP_F64 || funcs->at[b].type == TP_F64 ? TP_F64 : TP_F32;
}

static inline int tpi_func_eltwise(tpi_funcs *funcs, int x, tp_eltwise_op op, float alpha,
                                   float beta) {
    const tpi_map_op map = {TPI_MAP_ELTWISE, op, .alpha = alpha, .beta = beta};
    return tpi_func_pointwise(funcs, (tpi_func){TPI_FUNC_MAP, tpi_func_float_type(funcs, x, x),
                                                .argument_count = 1, .arguments = {x}, .map = map});
}

static inline int tpi_func_binary(tpi_funcs *funcs, int a, tp_binary_op op, int b) {
    return tpi_func_pointwise(funcs, (tpi_func){TPI_FUNC_MAP, tpi_func_float_type(funcs, a, b),
                                                .argument_count = 2, .arguments = {a, b},
                                                .map = {TPI_MAP_BINARY, .binary = op}});
}

static inline int tpi_func_select(tpi_funcs *funcs, int condition, int a, int b) {
    return tpi_func_pointwise(funcs, (tpi_func){TPI_FUNC_MAP, tpi_func_float_type(funcs, a, b),
                                                .argument_count = 3, .arguments = {a, b, condition},
                                                .map = {.kind = TPI_MAP_SELECT}});
}

static inline int64_t tpi_func_bytes(const tpi_func *func) { return tpi_type_bytes(func->type); }

static inline bool tpi_has_places(const tpi_func *func) {
    return func->dims[TPI_D] > 1 || func->dims[TPI_H] > 1 || func->dims[TPI_W] > 1;
}

static inline bool tpi_is_computed(const tpi_func *func) {
    return func->argument_count > 0 && func->kind != TPI_FUNC_OUTPUT;
}

static inline bool tpi_is_padded(const tpi_func *func) {
    return func->kind == TPI_FUNC_INPUT && func->memory.pad;
}

/* Whether it reads its arguments at other places than its own. */
static inline bool tpi_has_axis(const tpi_func *func) {
    return func->kind == TPI_FUNC_WINDOW || func->kind == TPI_FUNC_INTERLEAVE;
}

static inline bool tpi_reduces(const tpi_func *func) {
    return func->kind == TPI_FUNC_WINDOW || func->kind == TPI_FUNC_MERGE;
}

/* Gives the least value of a func's type, as a lane of 8 bytes has it. */
static inline uint64_t tpi_least_of(const tpi_func *func) {
    if (func->type == TP_F32) return 0xff800000ff800000;
    if (func->type == TP_F64) return 0xfff0000000000000;
    const uint64_t least = (uint64_t)(int64_t)tpi_type_lowest(func->type);
    return tpi_func_bytes(func) == 8 ? least : (uint32_t)least * UINT64_C(0x100000001);
}

/* Gives the offset of the tap at which a window reads that argument. */
static inline int64_t tpi_offset_of(const tpi_func *window, int argument) {
    return window->window.offsets[argument % window->window.tap_count];
}

/* Whether that tap of a window lies outside its argument at some place. */
static inline bool tpi_tap_may_be_outside(const tpi_funcs *funcs, const tpi_func *window, int tap) {
    const int axis = window->window.axis;
    const int64_t offset = window->window.offsets[tap];
    return offset < 0 || (window->dims[axis] - 1) * window->window.stride + offset >=
                             funcs->at[window->arguments[tap]].dims[axis];
}

/* Gives the place that an edge, symmetric or reflected border repeats at one outside the axis. */
static inline int64_t tpi_repeated_place(tp_border border, int64_t dim, int64_t place) {
    if (border == TP_BORDER_EDGE) return place < 0 ? 0 : dim - 1;
    const int64_t skipped = border == TP_BORDER_REFLECT;
    return place < 0 ? skipped - 1 - place : 2 * dim - 1 - skipped - place;
}

/* The places of a window from `begin` to `end` take a tap from place `sum` - x of its argument. */
typedef struct {
    int64_t begin, end, sum;
} tpi_mirror;

static inline bool tpi_tap_folds(const tpi_func *window, int tap) {
    return window->window.fold.border && window->window.offsets[tap] != window->window.fold.before;
}

/* Gives the mirror of a tap for which tpi_tap_folds holds. */
static inline tpi_mirror tpi_mirror_of(const tpi_func *window, int tap) {
    const tpi_fold fold = window->window.fold;
    const int64_t skipped = fold.border == TP_BORDER_REFLECT,
                  end = window->dims[window->window.axis] - skipped;
    if (window->window.offsets[tap] < 0)
        return (tpi_mirror){skipped, skipped + fold.before, fold.before + skipped - 1};
    return (tpi_mirror){end - fold.after, end, fold.before + 2 * end + skipped - 1};
}

/* Counts the rows at this pitch, in bytes, that a typical L1 keeps while a loop reads them side by
 * side. A pitch with a large power of 2 puts them all in a few sets. */
static inline int64_t tpi_rows_in_l1(int64_t pitch) {
    return TPI_L1_WAYS * TPI_L1_WAY_BYTES / tpi_gcd(TPI_L1_WAY_BYTES, pitch);
}

/* Estimates the instructions for one vector of a func by itself. */
int tpi_func_instructions(const tpi_funcs *funcs, const tpi_func *func);

/* Gives the narrowest lanes in which it can be evaluated. Any wider ones will do. */
int tpi_func_lane_bytes(const tpi_funcs *funcs, const tpi_func *func);

/* Gives the bits of an entry. */
uint32_t tpi_table_entry(const tpi_func_table *table, int64_t place);

/* Makes a select whose condition holds only after some max or ordered comparison of the pipeline
 * has met a NaN. A program's optimistic twin leaves it out. */
static inline tpi_ir_value tpi_nan_check(tpi_ir_builder *ir, tpi_ir_condition condition,
                                         tpi_ir_value a, tpi_ir_value b, tpi_ir_value if_true,
                                         tpi_ir_value if_false) {
    return tpi_ir_add(ir, (tpi_ir_instruction){TPI_IR_select, (int32_t)condition, .immediate = 1,
                                               .arguments = {a, b, if_true, if_false}});
}

#endif
