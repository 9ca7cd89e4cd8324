/* Pages land where they were asked to. One thread writes them all, so first touch cannot help. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/numa/guest/machine.h"

GUEST_SUITE(buffers);

static size_t huge_bytes_in_process(void) {
    static const char field[] = "AnonHugePages:";
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    cr_assert_not_null(file);
    char line[128];
    size_t kib = 0;
    while (fgets(line, sizeof line, file)) {
        if (strstr(line, field)) kib = strtoul(line + sizeof field, NULL, 10);
    }
    (void)fclose(file);
    return kib << 10;
}

Test(buffers, lie_on_the_node_asked_for_in_small_and_huge_pages) {
    tp_device *device = new_device((tp_device_options){0});
    for (int turn = 0; turn < 2 * nodes; turn++) {
        const int node = turn / 2;
        const bool huge = turn % 2;
        run_on_node((node + 1) % nodes);
        const size_t before = huge_bytes_in_process();
        const tp_buffer_info buffer =
            filled_buffer(device, (tp_buffer_options){.bytes = HUGE_PAGE + 1,
                                                      .placement = TP_PLACE_ON_NUMA_NODE,
                                                      .node = node,
                                                      .no_huge_pages = !huge});
        cr_assert(buffer.is_placed && buffer.wants_huge_pages == huge);
        cr_assert_eq(pages_on(&buffer, 0, buffer.bytes, node), HUGE_PAGE / PAGE + 1);
        cr_assert_eq(huge_bytes_in_process() - before, huge ? HUGE_PAGE : 0);
        cr_assert_eq(tp_numa_node_of((char *)buffer.data + 5), node);
    }
}

Test(buffers, first_touch_follows_the_writer) {
    tp_buffer *buffer = NULL;
    OK(tp_buffer_create(new_device((tp_device_options){0}),
                        &(tp_buffer_options){.bytes = MAX_NODES * PAGE}, &buffer));
    char *page = tp_buffer_data(buffer);
    for (int node = nodes - 1; node >= 0; node--, page += PAGE) {
        cr_assert_eq(tp_numa_node_of(page), TP_NO_NUMA_NODE);
        run_on_node(node);
        *page = 1;
        cr_assert_eq(page_node(page), node);
    }
}

static void expect_even_shares(const tp_buffer_info *buffer) {
    cr_assert(buffer->is_placed);
    for (int node = 0; node < nodes; node++)
        cr_assert_eq(pages_on(buffer, 0, buffer->bytes, node),
                     buffer->bytes / PAGE / (size_t)nodes);
}

Test(buffers, interleave_in_small_and_huge_pages) {
    tp_device *device = new_device((tp_device_options){0});
    tp_buffer_options options = {.bytes = (size_t)nodes * HUGE_PAGE,
                                 .placement = TP_PLACE_INTERLEAVED};
    const size_t before = huge_bytes_in_process();
    const tp_buffer_info huge = filled_buffer(device, options);
    cr_assert_eq(huge_bytes_in_process() - before, huge.bytes);
    expect_even_shares(&huge);
    options.no_huge_pages = true;
    tp_buffer_info small = filled_buffer(device, options);
    expect_even_shares(&small);
    small.bytes = (size_t)nodes * PAGE;
    expect_even_shares(&small);
}

Test(buffers, small_neighbours_share_no_huge_page) {
    tp_device *device = new_device((tp_device_options){0});
    const tp_buffer_options options = {.bytes = HUGE_PAGE / 2, .placement = TP_PLACE_INTERLEAVED};
    tp_buffer *buffers[6];
    for (int i = 0; i < 6; i++) OK(tp_buffer_create(device, &options, &buffers[i]));
    for (int i = 0; i < 6; i++) {
        tp_buffer_info buffer;
        OK(tp_buffer_query(buffers[i], &buffer));
        for (size_t at = 0; at < buffer.bytes; at += PAGE) ((char *)buffer.data)[at] = 1;
        expect_even_shares(&buffer);
    }
}

/* Each of `spreads` equal pieces has the nodes in order, in equal parts, give or take a page. */
static void expect_spread(tp_device *device, const pool_plan *made, tp_value value, int spreads) {
    const tp_buffer_info buffer = filled_buffer(
        device,
        (tp_buffer_options){.placement = TP_PLACE_WITH_TILES, .plan = made->plan, .value = value});
    cr_assert(buffer.is_placed);
    const size_t part = buffer.bytes / (size_t)(spreads * nodes);
    cr_assert_geq(part, 8 * PAGE);
    for (int i = 0; i < spreads * nodes; i++) {
        const size_t found = pages_on(&buffer, (size_t)i * part, (size_t)(i + 1) * part, i % nodes);
        cr_assert_geq(found + 1, part / PAGE, "part %d has %zu pages at home", i, found);
    }
}

Test(buffers, follow_tiles_in_every_layout) {
    tp_device *device = new_device((tp_device_options){0});
    for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
        for (int64_t batch = 1; batch <= 8; batch *= 8) {
            const tp_tensor input = {
                .layout = layout, .rank = 4, .dims = {batch, 64, 64, 64 / batch}};
            const pool_plan made = compile_pools(device, &input, 1, 0);
            expect_spread(device, &made, made.inputs[0], 1);
            expect_spread(device, &made, made.output, 1);
        }
    }
}

Test(buffers, follow_tiles_into_a_concat) {
    tp_device *device = new_device((tp_device_options){0});
    for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
        for (int64_t batch = 1; batch <= 8; batch *= 8) {
            const tp_tensor input = {
                .layout = layout, .rank = 4, .dims = {batch, 64, 64, 64 / batch}};
            const pool_plan made = compile_pools(device, &input, 2, 0);
            expect_spread(device, &made, made.output, batch == 1 && layout != TP_NSPC ? 2 : 1);
        }
    }
}

Test(buffers, follow_tiles_in_huge_pages) {
    tp_device *device = new_device((tp_device_options){0});
    const pool_plan made =
        compile_pools(device, &(tp_tensor){.rank = 4, .dims = {nodes, 32, 128, 128}}, 1, 0);
    const size_t before = huge_bytes_in_process();
    expect_spread(device, &made, made.inputs[0], 1);
    cr_assert_geq(huge_bytes_in_process() - before, (size_t)nodes * HUGE_PAGE);
}
