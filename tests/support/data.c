#include "tests/support/data.h"

data_kind draw_data_kind(random_source *source) {
    if (random_percent(source, 4)) return DATA_TINY;
    if (random_percent(source, 15)) return RANDOM_PICK(source, data_kind, DATA_FLAT, DATA_OFFSET);
    return RANDOM_PICK(source, data_kind, DATA_RANDOM, DATA_RANDOM, DATA_NEGATIVE, DATA_TIES,
                       DATA_SPRINKLED, DATA_SPRINKLED);
}

static double draw_special(random_source *source, tp_type type) {
    double tiny = ref_smallest_positive(type);
    double extreme = random_percent(source, 50) ? ref_lowest(type) : ref_highest(type);
    return RANDOM_PICK(source, double, NAN, NAN, -NAN, INFINITY, -INFINITY, 1e30, -1e30, tiny,
                       -3 * tiny, -0.0, extreme);
}

static double draw_value(random_source *source, tp_type type, data_kind kind) {
    if (type == TP_BOOL)
        return kind != DATA_NEGATIVE && random_percent(source, kind == DATA_TINY     ? 5
                                                               : kind == DATA_OFFSET ? 95
                                                                                     : 50);
    double high = ref_is_integer(type) ? ref_highest(type) : 4;
    double low = ref_is_integer(type) ? ref_lowest(type) : -4;
    switch (kind) {
    case DATA_NEGATIVE: return random_real(source, low, low / 64);
    case DATA_POSITIVE: return random_real(source, high / 64, high);
    case DATA_OFFSET: return random_real(source, high * 0.725, high * 0.726);
    case DATA_TIES: return RANDOM_PICK(source, double, -2, -1, -0.0, 0, 1, 2);
    case DATA_TINY: return random_real(source, -300, 300) * ref_smallest_positive(type);
    case DATA_RANDOM:
    case DATA_SPRINKLED:
    case DATA_FLAT: break;
    }
    return random_real(source, low, high);
}

static void set_value(ref_array *array, int64_t index, double x) {
    array->at[index] = ref_round_range(ref_exactly(x), array->shape.type, TP_OVERFLOW_SPECIAL);
}

/* Gives 64-bit integers the low bits that a double lacks. DATA_OFFSET differs in those alone. */
static void draw_low_bits(random_source *source, ref_array *array, int64_t count, data_kind kind) {
    const ref_range first = array->at[0];
    for (int64_t i = 0; i < count; i++) {
        const ref_range x = kind == DATA_OFFSET ? first : array->at[i];
        if (fabs(x.low) < 0x1p53) continue;
        array->at[i] =
            ref_round_range(ref_from_integer(ref_to_integer(x) + random_int(source, -999, 999)),
                            array->shape.type, TP_OVERFLOW_SPECIAL);
    }
}

/* A lone special value finds a fast path that overlooks it; a flood of one fills whole windows. */
static void sprinkle(random_source *source, ref_array *array, int64_t count) {
    int64_t specials = RANDOM_PICK(source, int64_t, 1, 1, 3, count / 64, count / 8, 3 * count);
    bool mixed = random_percent(source, 50);
    double special = draw_special(source, array->shape.type);
    for (int64_t i = 0; i < specials; i++) {
        set_value(array, random_int(source, 0, count - 1), special);
        if (mixed) special = draw_special(source, array->shape.type);
    }
}

void fill_data(random_source *source, ref_array *array, data_kind kind) {
    int64_t count = ref_count(&array->shape);
    random_source unscripted = {.state = source->state};
    for (int64_t i = 0; i < count; i++)
        set_value(array, i, draw_value(&unscripted, array->shape.type, kind));
    if (count > 0 && (array->shape.type == TP_S64 || array->shape.type == TP_U64))
        draw_low_bits(&unscripted, array, count, kind);
    for (int64_t i = 1; kind == DATA_FLAT && i < count; i++) array->at[i] = array->at[0];
    if (kind == DATA_SPRINKLED && count > 0) sprinkle(&unscripted, array, count);
    source->state = unscripted.state;
}

void fill_cycle(ref_array *array, const double *values, int64_t count) {
    for (int64_t i = 0; i < ref_count(&array->shape); i++) set_value(array, i, values[i % count]);
}
