/* One f32 pool, on random geometries. */
#include <criterion/criterion.h>

#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static void check_family(scenario *s, window_family family) {
    add_output(s, add_drawn_pool(s, family));
    check_variants(s);
}

static void small(scenario *s) { check_family(s, WINDOWS_SMALL); }
static void disjoint(scenario *s) { check_family(s, WINDOWS_DISJOINT); }
static void sliding(scenario *s) { check_family(s, WINDOWS_SLIDING); }
static void whole(scenario *s) { check_family(s, WINDOWS_WHOLE); }
static void general(scenario *s) { check_family(s, WINDOWS_GENERAL); }

Test(forward, kernels_of_2_and_3) { for_each_seed(900, small); }
Test(forward, stride_equal_to_kernel) { for_each_seed(400, disjoint); }
Test(forward, wide_sliding_windows) { for_each_seed(400, sliding); }
Test(forward, whole_planes) { for_each_seed(400, whole); }
Test(forward, dilation_gaps_and_odd_pads) { for_each_seed(700, general); }

static void every_combination(scenario *s) {
    add_output(s, add_drawn_pool(s, WINDOWS_ANY));
    check_every_combination(s);
}

Test(forward, every_layout_pair_and_policy) { for_each_seed(40, every_combination); }

static void empty(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    shape.dims[random_int(&s->random, 0, 1)] = 0;
    int src = add_any_input(s, shape);
    int pool = add_pool(s, src, draw_pooling(&s->random, &shape, WINDOWS_ANY));
    add_output(s, add_drawn_post_op(s, pool));
    check_variants(s);
}

Test(forward, no_images_or_no_channels) { for_each_seed(30, empty); }

/* A kernel that watches for NaN must notice one wherever it lies. */
static void lone_nan(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    int src = add_input(s, shape, DATA_RANDOM);
    int64_t last = ref_count(&shape) - 1;
    int64_t place = RANDOM_PICK(&s->random, int64_t, 0, last, ref_plane_size(&shape) - 1,
                                random_int(&s->random, 0, last + 1) - 1);
    if (last >= 0 && place >= 0) s->values[src].at[place] = ref_exactly(NAN);
    tp_pooling pooling = draw_pooling(&s->random, &shape, WINDOWS_ANY);
    set_kind(&s->random, &pooling, TP_POOL_MAX);
    add_output(s, add_pool(s, src, pooling));
    check_variants(s);
}

Test(forward, one_nan_at_an_edge) { for_each_seed(300, lone_nan); }
