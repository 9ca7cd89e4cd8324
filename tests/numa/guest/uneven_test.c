/* Four nodes in a row. 0 and 2 are whole, 1 has a processor alone, and 3 has memory alone. */
#include "tests/numa/guest/watch.h"

GUEST_SUITE(uneven);

enum { TILES = 48 };

Test(uneven, the_device_lists_the_nodes_with_memory) {
    tp_device *device = new_device((tp_device_options){0});
    tp_device_info info;
    OK(tp_device_query(device, &info));
    cr_assert(info.threads == 3 && info.numa_nodes == 3, "%d nodes", info.numa_nodes);
    for (int index = 0; index < 3; index++) {
        tp_numa_info node;
        OK(tp_device_query_numa(device, index, &node));
        cr_assert(node.node == index + (index > 0) && node.threads == (index < 2) &&
                  node.bytes > 0);
    }
}

Test(uneven, buffers_use_far_memory_only_when_asked) {
    tp_device *device = new_device((tp_device_options){0});
    tp_buffer_options options = {.bytes = 8 * PAGE, .placement = TP_PLACE_INTERLEAVED};
    const tp_buffer_info spread = filled_buffer(device, options);
    cr_assert(pages_on(&spread, 0, 8 * PAGE, 0) == 4 && pages_on(&spread, 0, 8 * PAGE, 2) == 4);
    options = (tp_buffer_options){.bytes = 8 * PAGE, .placement = TP_PLACE_ON_NUMA_NODE, .node = 3};
    const tp_buffer_info far = filled_buffer(device, options);
    cr_assert(far.is_placed && pages_on(&far, 0, 8 * PAGE, 3) == 8);
    tp_buffer *refused = NULL;
    options.node = 1;
    cr_assert_eq(tp_buffer_create(device, &options, &refused), TP_INVALID_ARGUMENT);
}

Test(uneven, tiles_in_far_memory_go_to_the_nearest_threads) {
    watch *self = new_watch(TILES);
    put_pages(self->memory, TILES, 3);
    run_watched(new_device((tp_device_options){0}), self);
    for (int tile = 0; tile < TILES; tile++) cr_assert_eq(self->seen[tile].home, 2);
}

Test(uneven, a_thread_without_memory_has_tiles_of_its_own) {
    tp_device *device = new_device((tp_device_options){0});
    const pool_plan made =
        compile_pools(device, &(tp_tensor){.rank = 4, .dims = {6, 8, 64, 64}}, 1, 0);
    const tp_buffer_info buffer = filled_buffer(
        device, (tp_buffer_options){
                    .placement = TP_PLACE_WITH_TILES, .plan = made.plan, .value = made.inputs[0]});
    cr_assert(buffer.is_placed && pages_on(&buffer, 0, buffer.bytes, 3) == 0);
    watch *self = new_watch(TILES);
    self->memory = buffer.data;
    self->stride = buffer.bytes / TILES;
    self->meeting = 3;
    for (int cpu = 0; cpu < 3; cpu++) {
        run_on_cpus(0, 3);
        tp_device *fresh = new_device((tp_device_options){0}); /* with no thief of the last run */
        run_on_cpus(cpu, 1);
        run_watched(fresh, self);
        expect_first_tiles_at_home(self);
    }
}
