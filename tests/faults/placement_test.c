/* The kernel accepts a buffer's first node, and refuses its second. */
#include <criterion/criterion.h>
#include <numaif.h>
#include <stdlib.h>

#include "tests/support/require.h"
#include "tests/support/skip.h"
#include "tests/support/suite.h"

static int policy_at(void *address) {
    int policy = MPOL_DEFAULT;
    return get_mempolicy(&policy, NULL, 0, address, MPOL_F_ADDR) == 0 ? policy : -1;
}

Test(placement, is_undone_when_a_part_is_refused) {
    if (policy_at(&(int){0}) < 0) SKIP("this process may not place memory");
    setenv("HWLOC_SYNTHETIC", "node:2(indexes=0,999) core:1 pu:1", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    tp_device *device = NULL;
    tp_plan *plan = NULL;
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {64, 16, 4096}});
    tp_output(graph, tp_pool(graph, x, &(tp_pooling){.kernel = {2}, .stride = {2}}), NULL);
    REQUIRE_OK(tp_device_create(&(tp_device_options){.threads = 2}, &device));
    REQUIRE_OK(tp_compile(device, graph, NULL, &plan));

    const tp_buffer_options options = {.placement = TP_PLACE_WITH_TILES, .plan = plan, .value = x};
    tp_buffer *buffer = NULL;
    tp_buffer_info info;
    REQUIRE_OK(tp_buffer_create(device, &options, &buffer));
    REQUIRE_OK(tp_buffer_query(buffer, &info));
    unsetenv("HWLOC_SYNTHETIC");
    cr_expect(!info.is_placed);
    cr_expect_eq(policy_at(info.data), MPOL_DEFAULT);

    tp_buffer_destroy(buffer);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    tp_device_destroy(device);
}
