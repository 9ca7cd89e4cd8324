/* The overlap search against marking every byte. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/base/overlap.h"
#include "tests/support/random.h"

enum { CASES = 20000, ROOM = 4096 };

static _Alignas(8) char memory[ROOM];

/* Small enough that the search never gives up. */
static tpi_view draw_placed_view(random_source *source) {
    tp_tensor given = {.type = RANDOM_PICK(source, tp_type, TP_U8, TP_F16, TP_F32, TP_S64),
                       .layout = random_percent(source, 85) ? TP_STRIDED : TP_NSPC,
                       .rank = 4};
    for (int axis = 0; axis < given.rank; axis++) {
        given.dims[axis] = random_int(source, axis < 2 && random_percent(source, 5) ? 0 : 1, 3);
        if (given.layout == TP_STRIDED) given.strides[axis] = random_int(source, 0, 30);
    }
    tpi_view view = {.data = memory + tpi_type_bytes(given.type) * random_int(source, 0, 20)};
    cr_assert_eq(tpi_tensor_import(&given, &view.tensor), TP_OK);
    return view;
}

/* Sets the bytes of each element to `mark`, and returns whether one held `sought`. */
static bool paint(const tpi_view *view, char mark, char sought) {
    bool found = false;
    size_t bytes = (size_t)tpi_type_bytes(view->tensor.type);
    for (int64_t element = 0; element < tpi_tensor_elements(&view->tensor); element++) {
        int64_t at[TPI_AXES], rest = element;
        for (int axis = 0; axis < TPI_AXES; axis++) {
            at[axis] = rest % view->tensor.dims[axis];
            rest /= view->tensor.dims[axis];
        }
        found |= memchr(tpi_view_at(view, at), sought, bytes) != NULL;
        memset(tpi_view_at(view, at), mark, bytes);
    }
    return found;
}

Test(overlap, as_marking_every_byte_finds) {
    random_source source = {.state = 1};
    int selves = 0, pairs = 0;
    for (int i = 0; i < CASES; i++) {
        tpi_view a = draw_placed_view(&source), b = draw_placed_view(&source);
        memset(memory, 0, sizeof memory);
        bool self = paint(&a, 'a', 'a'), pair = paint(&b, 'b', 'a');
        if (self != tpi_overlaps_itself(&a.tensor) ||
            pair != tpi_views_overlap(&a.tensor, a.data, &b.tensor, b.data) ||
            pair != tpi_views_overlap(&b.tensor, b.data, &a.tensor, a.data)) {
            cr_assert_fail("case %d: itself %d, the other %d", i, self, pair);
        }
        selves += self;
        pairs += pair;
    }
    cr_expect(selves > CASES / 10 && selves < CASES - CASES / 10, "%d", selves);
    cr_expect(pairs > CASES / 10 && pairs < CASES - CASES / 10, "%d", pairs);
}

Test(overlap, is_exact_for_slices_of_a_large_tensor) {
    const int64_t side = 4000, channels = 64;
    tp_tensor given = {.layout = TP_STRIDED,
                       .rank = 4,
                       .dims = {1000, channels / 2, side, side},
                       .strides = {side * side * channels, 1, side * channels, channels}};
    tpi_tensor half;
    cr_assert_eq(tpi_tensor_import(&given, &half), TP_OK);
    const char *other_half = memory + sizeof(float) * (size_t)channels / 2;
    cr_expect_not(tpi_overlaps_itself(&half));
    cr_expect_not(tpi_views_overlap(&half, memory, &half, other_half));
    cr_expect(tpi_views_overlap(&half, memory, &half, other_half - sizeof(float)));
    cr_expect(tpi_views_overlap(&half, memory, &half, other_half + sizeof(float)));
}
