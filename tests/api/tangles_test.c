/* Random graphs of up to 30 nodes against the reference, with each of the compiler's passes on and
 * off, and with tiles so small that every halo and boundary is met. */
#include <criterion/criterion.h>

#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

enum { ALL_PASSES = 2 * TP_PASS_NESTING - 1 };

static void draw_setting(scenario *s) {
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    s->options.no_fusion = false;
    s->options.skip_passes = 0;
    s->options.tile_bytes = RANDOM_PICK(&s->random, size_t, 0, 1, 1, 2000, 10000);
    s->options.max_isa = draw_isa(&s->random);
}

static void check_with_and_without_passes(scenario *s) {
    draw_setting(s);
    check_once(s);
    draw_setting(s);
    s->options.skip_passes = 1U << random_int(&s->random, 0, __builtin_popcount(ALL_PASSES) - 1);
    check_once(s);
    draw_setting(s);
    s->options.skip_passes = (uint64_t)random_int(&s->random, 0, ALL_PASSES);
    s->options.no_fusion = random_percent(&s->random, 50);
    check_once(s);
}

static void any_graph(scenario *s) {
    add_tangled_graph(s, TANGLE_ANYTHING);
    check_with_and_without_passes(s);
}

Test(tangles, of_every_op_and_type) { for_each_seed(1500, any_graph); }

static void exact_graph(scenario *s) {
    add_tangled_graph(s, TANGLE_EXACT);
    check_with_and_without_passes(s);
}

Test(tangles, of_exact_values) { for_each_seed(2000, exact_graph); }

static uint64_t digest_with(scenario *s, size_t tile_bytes) {
    s->options.tile_bytes = tile_bytes;
    trial *t = trial_open(s, test_device());
    trial_run(t);
    const uint64_t digest = trial_digest(t);
    trial_close(t);
    return digest;
}

static void same_bits(scenario *s) {
    add_tangled_graph(s, TANGLE_ANYTHING);
    draw_setting(s);
    const uint64_t whole = digest_with(s, SIZE_MAX);
    if (digest_with(s, 1) == whole && digest_with(s, 5000) == whole) return;
    trial_require(trial_open(s, test_device()), false, "the tiles change the bits");
}

Test(tangles, have_the_same_bits_in_any_tiles) { for_each_seed(600, same_bits); }
