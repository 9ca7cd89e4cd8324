/* Plans for CPUs that are only described, so that every machine takes every path to memory. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "src/plan/plan.h"
#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

TestSuite(cpu, .timeout = 280);

enum { KIB = 1 << 10, MIB = 1 << 20 };

static tp_device *device_on_machine(const char *machine) {
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", machine, 1), 0);
    return create_device(0);
}

static void expect_caches(const char *machine, tpi_caches expected) {
    tp_device *device = device_on_machine(machine);
    const tpi_caches found = device->cpu.caches;
    cr_expect(found.l2_bytes_per_thread == expected.l2_bytes_per_thread &&
                  found.last_level_bytes == expected.last_level_bytes,
              "%s: %zu and %zu", machine, found.l2_bytes_per_thread, found.last_level_bytes);
    tp_device_destroy(device);
}

Test(cpu, a_device_has_the_caches_of_its_threads_or_typical_ones) {
    const size_t mib = MIB;
    expect_caches("l3:1(size=8388608) l2:4(size=1048576) pu:1", (tpi_caches){mib, 8 * mib});
    expect_caches("l3:2(size=8388608) l2:2(size=1048576) pu:2", (tpi_caches){mib / 2, 16 * mib});
    expect_caches("l2:2(size=4194304) pu:4", (tpi_caches){mib, 8 * mib});
    expect_caches("pu:4", (tpi_caches){mib / 2, 8 * mib});
}

/* The stage reads and writes that many MiB in all. */
static bool is_nontemporal(tp_device *device, int64_t mib) {
    tp_graph *graph = create_graph();
    const tp_value src = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {mib, 2, 256, 256}});
    const tp_pooling pooling = {.kernel = {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1}};
    tp_output(graph, tp_pool(graph, src, &pooling), NULL);
    tp_plan *plan = NULL;
    cr_assert_eq(tp_compile(device, graph, NULL, &plan), TP_OK, "%s", tp_last_error());
    cr_assert(plan->stage_count == 1 && plan->stages->step_count == 1);
    const bool chosen = plan->stages->steps->nontemporal;
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    return chosen;
}

Test(cpu, a_stage_is_compared_with_every_l3_of_its_threads) {
    tp_device *one = device_on_machine("l3:1(size=20971520) l2:4(size=1048576) pu:1");
    tp_device *four = device_on_machine("l3:4(size=20971520) l2:1(size=1048576) pu:1");
    one->cpu.quirks = four->cpu.quirks = 0;
    cr_expect(!is_nontemporal(one, 5) && is_nontemporal(one, 6));
    cr_expect(!is_nontemporal(four, 20) && is_nontemporal(four, 21));
    tp_device_destroy(one);
    tp_device_destroy(four);
}

Test(cpu, a_fast_last_cache_keeps_larger_results) {
    tp_device *device = device_on_machine("l3:1(size=20971520) l2:4(size=1048576) pu:1");
    device->cpu.quirks = 0;
    cr_expect(is_nontemporal(device, 11));
    device->cpu.quirks = TPI_QUIRK_FAST_LAST_CACHE;
    cr_expect(!is_nontemporal(device, 11) && is_nontemporal(device, 13));
    tp_device_destroy(device);
}

static int nontemporal_steps;

/* Every stage exceeds a last cache of one byte. */
static void check_from_memory(scenario *s) {
    tp_device *device = test_device();
    device->cpu.caches = (tpi_caches){(size_t)256 * KIB, 1};
    for (int i = 0; i < test_isas()->count; i++) {
        s->options.max_isa = test_isas()->at[i];
        trial *t = trial_open(s, device);
        for (int k = 0; k < t->plan->stage_count; k++) {
            const tpi_stage *stage = &t->plan->stages[k];
            for (const tpi_step *step = stage->steps; step != stage->steps + stage->step_count;
                 step++) {
                nontemporal_steps += step->nontemporal;
            }
        }
        trial_run(t);
        trial_verify(t);
        trial_close(t);
    }
}

static void check_drawn_graph(scenario *s) {
    int value = add_drawn_pool(s, WINDOWS_ANY);
    if (random_percent(&s->random, 40)) value = add_drawn_post_op(s, value);
    add_output(s, value);
    draw_layouts(s, draw_dense_layout(&s->random));
    check_from_memory(s);
}

Test(cpu, drawn_graphs_match_the_reference_out_of_cache) {
    for_each_seed(600, check_drawn_graph);
    cr_expect_gt(nontemporal_steps, 0);
}
