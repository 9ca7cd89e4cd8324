/* The buffer calls, on whatever machine this is. */
#include <criterion/criterion.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/refusal.h"

enum { HUGE_PAGE = 2 << 20 };

static tp_device *device;
static tp_plan *plan;
static tp_value input, unused, empty, pooled, output;

static void set_up(void) {
    tp_graph *graph = NULL;
    cr_assert(tp_device_create(NULL, &device) == TP_OK && tp_graph_create(&graph) == TP_OK);
    input = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {2, 8, 32, 32}});
    unused = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, 5000}});
    empty = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {2, 0, 16, 16}});
    pooled = tp_pool(graph, input, &(tp_pooling){.kernel = {2, 2}, .stride = {2, 2}});
    output = tp_output(graph, tp_concat(graph, (tp_value[]){empty, pooled}, 2, 1), NULL);
    cr_assert_eq(tp_compile(device, graph, NULL, &plan), TP_OK, "%s", tp_last_error());
    tp_graph_destroy(graph);
}

static void tear_down(void) {
    tp_plan_destroy(plan);
    tp_device_destroy(device);
}

TestSuite(buffer, .init = set_up, .fini = tear_down, .timeout = 50);

static bool is_mapped(void *page) { return msync(page, 1, MS_ASYNC) == 0; }

static void expect_usable(tp_buffer_options options, size_t bytes) {
    tp_buffer *buffer = NULL;
    tp_buffer_info info;
    cr_assert_eq(tp_buffer_create(device, &options, &buffer), TP_OK, "%s", tp_last_error());
    cr_assert_eq(tp_buffer_query(buffer, &info), TP_OK);
    cr_assert(info.bytes == bytes && info.data == tp_buffer_data(buffer) && !info.data == !bytes);
    const bool may_be_huge = bytes >= HUGE_PAGE && !options.no_huge_pages;
    cr_assert(may_be_huge || !info.wants_huge_pages);
    cr_assert_eq((uintptr_t)info.data % (may_be_huge ? HUGE_PAGE : (size_t)getpagesize()), 0);
    cr_assert_eq(tp_numa_node_of(info.data), TP_NO_NUMA_NODE);
    bool was_zero = true;
    for (char *byte = info.data; bytes--; *byte++ = 1) was_zero &= *byte == 0;
    cr_assert(was_zero);
    tp_buffer_destroy(buffer);
    cr_assert(!info.data || !is_mapped(info.data));
}

Test(buffer, is_zeroed_aligned_untouched_and_given_back) {
    const size_t sizes[] = {0, 1, 4097, HUGE_PAGE - 1, HUGE_PAGE, HUGE_PAGE + 1};
    tp_numa_info first;
    cr_assert_eq(tp_device_query_numa(device, 0, &first), TP_OK);
    for (tp_placement how = TP_PLACE_FIRST_TOUCH; how <= TP_PLACE_INTERLEAVED; how++) {
        for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++)
            expect_usable((tp_buffer_options){.bytes = sizes[i / 2],
                                              .placement = how,
                                              .node = how == TP_PLACE_ON_NUMA_NODE ? first.node : 0,
                                              .no_huge_pages = i % 2},
                          sizes[i / 2]);
    }
}

static tp_buffer_options with_tiles(tp_value value, size_t bytes) {
    return (tp_buffer_options){
        .bytes = bytes, .placement = TP_PLACE_WITH_TILES, .plan = plan, .value = value};
}

Test(buffer, takes_the_size_of_any_port_or_a_larger_one) {
    const tp_value values[] = {input, unused, empty, output};
    const size_t sizes[] = {65536, 20000, 0, 16384};
    for (int i = 0; i < 4; i++) {
        expect_usable(with_tiles(values[i], 0), sizes[i]);
        expect_usable(with_tiles(values[i], 100001), 100001);
    }
}

static tp_status create(tp_device *on, const tp_buffer_options *options) {
    tp_buffer *buffer = (tp_buffer *)&buffer;
    const tp_status status = tp_buffer_create(on, options, &buffer);
    cr_expect_null(buffer);
    return status;
}

#define CREATE(...) create(device, &(tp_buffer_options){__VA_ARGS__})

Test(buffer, bad_options_are_refused_by_name) {
    const int nodes[] = {TP_NO_NUMA_NODE, INT_MIN, 1024, INT_MAX};
    for (int i = 0; i < 4; i++)
        EXPECT_INVALID(CREATE(.placement = TP_PLACE_ON_NUMA_NODE, .node = nodes[i]), "node");
    EXPECT_INVALID(CREATE(.node = 1), "node");
    EXPECT_INVALID(CREATE(.placement = TP_PLACE_INTERLEAVED, .node = 1), "node");
    EXPECT_INVALID(CREATE(.placement = (tp_placement)4), "placement");
    EXPECT_INVALID(CREATE(.placement = (tp_placement)-1), "placement");
    EXPECT_INVALID(CREATE(.plan = plan), "plan");
    EXPECT_INVALID(CREATE(.value = input), "value");
    EXPECT_INVALID(CREATE(.reserved[7] = 1), "reserved");
    EXPECT_STATUS(CREATE(.bytes = SIZE_MAX), TP_OUT_OF_MEMORY, "memory");
    EXPECT_STATUS(CREATE(.bytes = PTRDIFF_MAX), TP_OUT_OF_MEMORY, "memory");
}

Test(buffer, a_bad_plan_or_value_is_refused_by_name) {
    const tp_buffer_options bad[] = {with_tiles((tp_value){0}, 0), with_tiles(pooled, 0),
                                     with_tiles(tp_plan_workspace(plan), 0)};
    for (int i = 0; i < 3; i++) EXPECT_INVALID(create(device, &bad[i]), "value");
    EXPECT_INVALID(CREATE(.placement = TP_PLACE_WITH_TILES, .value = input), "plan");
    tp_buffer_options options = with_tiles(input, 65535);
    EXPECT_INVALID(create(device, &options), "bytes");
    options.bytes = 0;
    tp_device *other = NULL;
    cr_assert_eq(tp_device_create(NULL, &other), TP_OK);
    EXPECT_INVALID(create(other, &options), "device");
    tp_device_destroy(other);
    options.node = 1;
    EXPECT_INVALID(create(device, &options), "node");
}

Test(buffer, null_arguments_are_refused_by_name) {
    const tp_buffer_options options = {.bytes = 1};
    tp_buffer *buffer = NULL;
    EXPECT_INVALID(create(NULL, &options), "device");
    EXPECT_INVALID(create(device, NULL), "options");
    EXPECT_INVALID(tp_buffer_create(device, &options, NULL), "buffer");
    EXPECT_INVALID(tp_buffer_query(NULL, &(tp_buffer_info){0}), "buffer");
    cr_assert_eq(tp_buffer_create(device, &options, &buffer), TP_OK);
    EXPECT_INVALID(tp_buffer_query(buffer, NULL), "info");
    tp_buffer_destroy(buffer);
    tp_buffer_destroy(NULL);
    cr_assert(!tp_buffer_data(NULL) && tp_numa_node_of(NULL) == TP_NO_NUMA_NODE);
}
