/* The homes of a plan's tiles, as its trace gives them, and its results. */
#include <stdlib.h>
#include <string.h>

#include "tests/numa/guest/machine.h"

GUEST_SUITE(plans);

/* In floating point, 1 / 49 * 49 is below 1. */
enum { IMAGES = 49, IMAGE_PAGES = 4, IMAGE_BYTES = IMAGE_PAGES * PAGE };

static int node_of_image(int image) { return (image + image / 5) % nodes; }

static float *scattered_images(void) {
    char *images = map_pages((size_t)IMAGES * IMAGE_PAGES);
    for (int image = 0; image < IMAGES; image++)
        put_pages(images + (size_t)image * IMAGE_BYTES, IMAGE_PAGES, node_of_image(image));
    float *values = (float *)images;
    for (unsigned i = 0; i < (size_t)IMAGES * IMAGE_BYTES / sizeof *values; i++)
        values[i] = (float)(i * 2654435761U >> 12);
    return values;
}

/* Returns the output. */
static char *run_pool(const pool_plan *made, float *images, bool on_stream, tp_device *device) {
    const size_t bytes = (size_t)IMAGES * IMAGE_BYTES;
    char *output = map_pages(IMAGES);
    const tp_binding bindings[] = {{.value = made->inputs[0], .data = images, .bytes = bytes},
                                   {.value = made->output, .data = output, .bytes = bytes / 4}};
    tp_stream *stream = NULL;
    if (on_stream) OK(tp_stream_create(device, &stream));
    OK(stream ? tp_launch(stream, made->plan, bindings, 2) : tp_run(made->plan, bindings, 2));
    if (stream) OK(tp_stream_wait(stream));
    tp_stream_destroy(stream);
    return output;
}

static int number_after(const char *text, const char *field) {
    return (int)strtol(strstr(text, field) + strlen(field), NULL, 10);
}

/* The batch is the slowest axis of the tiles' numbers. */
static void expect_homes(tp_trace *trace, const tp_plan *plan) {
    static char json[1 << 18];
    tp_plan_info info;
    OK(tp_plan_query(plan, &info));
    cr_assert(info.stages == 1 && info.tiles % IMAGES == 0);
    OK(tp_trace_stop(trace));
    OK(tp_trace_json(trace, json, sizeof json, NULL));
    int tiles = 0;
    for (const char *at = strstr(json, "{\"tile\":"); at;
         at = strstr(at + 1, "{\"tile\":"), tiles++) {
        const int image = number_after(at, "\"tile\":") / (int)(info.tiles / IMAGES);
        const int home = number_after(at, "\"home\":"), worker = number_after(at, "\"worker\":");
        const bool is_remote = strstr(at, "\"taken\":\"")[strlen("\"taken\":\"")] == 'r';
        const int node = worker ? (worker - 1) / CPUS_PER_NODE : current_node();
        if (home != node_of_image(image) || is_remote != (node != home))
            cr_assert_fail("image %d lies on node %d: %.70s", image, node_of_image(image), at);
    }
    cr_assert_eq(tiles, info.tiles);
}

Test(plans, tiles_have_the_home_of_their_input_and_the_bits_of_one_thread) {
    tp_device *device = new_device((tp_device_options){0});
    tp_device *single = new_device((tp_device_options){.threads = 1});
    for (int turn = 0; turn < 8; turn++) {
        const tp_tensor input = {
            .layout = (tp_layout)(TP_NCSP + turn / 2), .rank = 4, .dims = {IMAGES, 16, 16, 16}};
        const pool_plan made = compile_pools(device, &input, 1, turn % 2 ? 8000 : 24000);
        const pool_plan alone = compile_pools(single, &input, 1, 0);
        float *images = scattered_images();
        tp_trace *trace = NULL;
        run_on_node(turn / 2 % nodes);
        OK(tp_trace_start(device, 2048, &trace));
        const char *result = run_pool(&made, images, turn % 3 == 0, device);
        expect_homes(trace, made.plan);
        tp_trace_destroy(trace);
        cr_assert_eq(memcmp(result, run_pool(&alone, images, false, single), IMAGES * PAGE), 0);
    }
}
