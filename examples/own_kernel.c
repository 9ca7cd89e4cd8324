/* A kernel of your own, on tilepool's workers. It normalises a u8 image into f32 on one stream, and
 * an event holds back a max pool on another until it has ended. Then the same again with a blank
 * row, to show where a failure goes.
 *
 *     cc own_kernel.c $(pkg-config --cflags --libs tilepool)
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tilepool.h>

enum { CHANNELS = 3, SIDE = 256, LEVELS = 256, BAND = 16, BLANK_ROW = 7 };

static uint8_t pixels[SIDE][SIDE][CHANNELS];
static float pooled[CHANNELS][SIDE / 2][SIDE / 2];

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

static void expect(bool holds, const char *claim) {
    printf("%s: %s\n", holds ? "ok" : "WRONG", claim);
    if (!holds) exit(EXIT_FAILURE);
}

/* Replaces each pixel by the share of its row that is darker. */
static int equalise_row(int64_t channel, int64_t y, int *darker, float *row) {
    memset(darker, 0, (LEVELS + 1) * sizeof *darker); /* scratch may hold anything */
    for (int x = 0; x < SIDE; x++) darker[pixels[y][x][channel] + 1]++;
    if (darker[1] == SIDE) return BLANK_ROW;
    for (int level = 1; level < LEVELS; level++) darker[level] += darker[level - 1];
    for (int x = 0; x < SIDE; x++) row[x] = (float)darker[pixels[y][x][channel]] / SIDE;
    return 0;
}

/* A tile is a band of one channel's rows. Its scratch holds a histogram. */
static int normalise_tile(void *context, const tp_tile *tile) {
    float(*planes)[SIDE][SIDE] = context;
    int64_t channel = tile->index[0], top = tile->index[1] * BAND;
    int error = 0;
    for (int64_t y = top; y < top + BAND && !error; y++)
        error = equalise_row(channel, y, tile->scratch, planes[channel][y]);
    return error;
}

/* Runs on a worker, in the stream's order, even after a failure. */
static void note_status(void *context, tp_status status) { *(tp_status *)context = status; }

typedef struct {
    tp_plan *plan;
    tp_buffer *planes;
    tp_binding bindings[2];
    tp_stream *normalising, *pooling;
    tp_event *started, *normalised, *finished;
    tp_status noted;
} pipeline;

static void compile_pool(tp_device *device, pipeline *p) {
    tp_graph *graph = NULL;
    check(tp_graph_create(&graph));
    tp_value x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, CHANNELS, SIDE, SIDE}});
    tp_pooling window = {.kind = TP_POOL_MAX, .kernel = {2, 2}, .stride = {2, 2}};
    tp_value y = tp_output(graph, tp_pool(graph, x, &window), NULL);
    check(tp_compile(device, graph, NULL, &p->plan));
    tp_graph_destroy(graph);

    /* Each page goes to the NUMA node whose threads will pool it. */
    tp_buffer_options where = {.placement = TP_PLACE_WITH_TILES, .plan = p->plan, .value = x};
    tp_buffer_info planes = {0};
    check(tp_buffer_create(device, &where, &p->planes));
    check(tp_buffer_query(p->planes, &planes));
    p->bindings[0] = (tp_binding){.value = x, .data = planes.data, .bytes = planes.bytes};
    p->bindings[1] = (tp_binding){.value = y, .data = pooled, .bytes = sizeof pooled};
}

static void create_pipeline(tp_device *device, pipeline *p) {
    compile_pool(device, p);
    check(tp_stream_create(device, &p->normalising));
    check(tp_stream_create(device, &p->pooling));
    check(tp_event_create(device, &p->started));
    check(tp_event_create(device, &p->normalised));
    check(tp_event_create(device, &p->finished));
}

static void destroy_pipeline(pipeline *p) {
    tp_event_destroy(p->started);
    tp_event_destroy(p->normalised);
    tp_event_destroy(p->finished);
    tp_stream_destroy(p->normalising);
    tp_stream_destroy(p->pooling);
    tp_buffer_destroy(p->planes);
    tp_plan_destroy(p->plan);
}

/* None of these calls waits. */
static void launch(pipeline *p) {
    tp_kernel normalise = {.name = "normalise",
                           .run_tile = normalise_tile,
                           .context = tp_buffer_data(p->planes),
                           .rank = 2,
                           .dims = {CHANNELS, SIDE / BAND},
                           .scratch_bytes = (LEVELS + 1) * sizeof(int)};
    check(tp_event_record(p->started, p->normalising));
    check(tp_launch_kernel(p->normalising, &normalise));
    check(tp_event_record(p->normalised, p->normalising));

    check(tp_stream_wait_event(p->pooling, p->normalised));
    check(tp_launch(p->pooling, p->plan, p->bindings, 2));
    check(tp_event_record(p->finished, p->pooling));
    check(tp_launch_callback(p->pooling, note_status, &p->noted));
}

/* Every row climbs in this many steps of equal width, so the share below step k is k / steps. */
static int steps_in(int channel, int y) { return 4 << ((channel + y / 2) % 5); }

static void draw_image(void) {
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            for (int c = 0; c < CHANNELS; c++)
                pixels[y][x][c] = (uint8_t)(y / 2 + x * steps_in(c, y) / SIDE);
}

static int count_wrong(void) {
    int wrong = 0;
    for (int c = 0; c < CHANNELS; c++)
        for (int y = 0; y < SIDE; y += 2)
            for (int x = 0; x < SIDE; x += 2) {
                int steps = steps_in(c, y), step = (x + 1) * steps / SIDE;
                wrong += pooled[c][y / 2][x / 2] != (float)step / (float)steps;
            }
    return wrong;
}

static void show_success(pipeline *p) {
    draw_image();
    p->noted = TP_UNSUPPORTED; /* until the callback runs */
    launch(p);
    check(tp_stream_wait(p->pooling));
    expect(count_wrong() == 0, "the pool saw the whole normalised image");
    expect(p->noted == TP_OK, "the callback saw success");

    double normalising = 0, pooling = 0;
    check(tp_event_elapsed(p->started, p->normalised, &normalising));
    check(tp_event_elapsed(p->normalised, p->finished, &pooling));
    printf("normalised in %.0f us, pooled in %.0f us\n", normalising * 1e6, pooling * 1e6);
    expect(normalising > 0 && pooling > 0, "the events were reached in order");
}

static void show_failure(pipeline *p) {
    memset(pixels[2 * BAND], 0, sizeof pixels[0]);
    pooled[0][0][0] = -1;
    launch(p);
    expect(tp_stream_wait(p->pooling) == TP_KERNEL_FAILED, "the event carried the failure across");
    printf("%s\n", tp_last_error());
    expect(strstr(tp_last_error(), ", 2) of the kernel normalise"), "the message names the tile");
    expect(pooled[0][0][0] == -1, "the pool was skipped");
    expect(p->noted == TP_KERNEL_FAILED, "the callback saw the failure");

    /* Each stream skips its work until a wait of its own has reported the failure. */
    expect(tp_stream_wait(p->normalising) == TP_KERNEL_FAILED, "the kernel's stream has it too");
    expect(tp_stream_wait(p->normalising) == TP_OK, "a failure is reported once");
}

int main(void) {
    tp_device *device = NULL;
    pipeline p = {0};
    check(tp_device_create(NULL, &device));
    create_pipeline(device, &p);
    show_success(&p);
    show_failure(&p);
    destroy_pipeline(&p);
    tp_device_destroy(device);
    return 0;
}
