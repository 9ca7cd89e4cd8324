/* Backward and unpool with wild indices, against the reference. */
#include "tests/fuzz/fuzzer.h"
#include "tests/support/draw.h"
#include "tests/support/reversal.h"

/* The fuzzer's last bytes become indices as they are. */
static void plant_indices(ref_array *indices, const uint8_t *data, size_t size) {
    for (int64_t i = 0; i < ref_count(&indices->shape) && size >= 2; i++, size -= 2) {
        const double index =
            ldexp((int8_t)data[size - 1], data[size - 2] < 192 ? 0 : data[size - 2] - 192);
        const bool is_byte = indices->shape.type == TP_U8;
        indices->at[i] = ref_exactly(
            is_byte ? data[size - 1] : ref_round(index, indices->shape.type, TP_OVERFLOW_SPECIAL));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    scenario *s = scripted_scenario(data, size);
    const bool unpools = random_percent(&s->random, 40);
    s->views = random_percent(&s->random, 20);
    const reversal r = draw_reversal(s, TP_POOL_MAX);
    const int values =
        add_any_input(s, unpools ? with_type(r.result, draw_type(&s->random)) : r.result);
    const int indices = add_wild_indices(s, &r, RANDOM_PICK(&s->random, int, 1, 30, 100));
    plant_indices(&s->values[indices], data, size);
    add_output(
        s, (unpools ? add_unpool : add_backward)(s, values, indices, r.format, r.src, r.pooling));
    check_drawn_variant(s);
    return 0;
}
