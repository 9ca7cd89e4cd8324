/* Random graphs against the reference, and their generated code against the interpreter. */
#include "tests/fuzz/fuzzer.h"
#include "tests/support/draw.h"
#include "tests/support/draw_pipeline.h"
#include "tests/support/reversal.h"
#include "tests/support/tangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    scenario *s = scripted_scenario(data, size);
    if (random_percent(&s->random, 35)) {
        add_pipeline_graph(s);
        draw_pipeline_variant(s, draw_dense_layout(&s->random));
        check_on_drawn_isa(s);
        return 0;
    }
    /* A lone pool has larger tensors than a tangle, and so reaches more kernels. */
    if (random_percent(&s->random, 40)) {
        const tp_tensor shape = draw_typed_shape(&s->random, draw_type(&s->random));
        const int pool = add_pool(s, add_any_input(s, shape), draw_any_rule(&s->random, &shape));
        add_output(s, random_percent(&s->random, 30) ? add_drawn_post_op(s, pool) : pool);
    } else if (random_percent(&s->random, 30)) {
        add_vast_round_trip(s);
    } else {
        add_tangled_graph(s, RANDOM_PICK(&s->random, tangle_style, TANGLE_ANYTHING, TANGLE_EXACT));
    }
    check_drawn_variant(s);
    return 0;
}
