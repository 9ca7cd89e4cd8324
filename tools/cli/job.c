#include "tools/cli/job.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/array.h"
#include "tools/cli/element.h"
#include "tools/cli/fail.h"
#include "tools/cli/npy.h"

typedef struct {
    const options *flags;
    tp_device *device;
    tp_graph *graph;
    job *work;
} builder;

/* The graph keeps the first error of its builder calls, and compiling hands it over. */
static tp_tensor describe(const builder *b, tp_value value) {
    tp_tensor tensor;
    if (value.id == 0) check(tp_compile(b->device, b->graph, NULL, &b->work->plan));
    check(tp_describe(b->graph, value, &tensor));
    return tensor;
}

static tp_value bind_value(const builder *b, tp_value value, void *data) {
    tp_tensor tensor = describe(b, value);
    b->work->bindings[b->work->binding_count++] =
        (tp_binding){.value = value, .data = data, .bytes = tp_tensor_bytes(&tensor)};
    return value;
}

static tp_value add_generated_input(const builder *b) {
    const options *flags = b->flags;
    if (flags->dims.count < 3) fail_usage("--dims needs N, C and 1 to 3 spatial sizes");
    if (flags->channels) fail_usage("--channels is for a file; --dims gives them already");
    tp_tensor tensor = {
        .type = (tp_type)flags->type, .layout = flags->layout.value, .rank = flags->dims.count};
    memcpy(tensor.dims, flags->dims.values, sizeof tensor.dims);
    return bind_value(b, tp_input(b->graph, &tensor), NULL);
}

static tp_value add_file_input(const builder *b, const char *path) {
    if (b->flags->type) fail_usage("--type is for --dims; a file has its own (see --pool-type)");
    array contents = read_npy(path);
    tp_tensor tensor = tensor_of_array(&contents, b->flags->layout.value, b->flags->channels, path);
    return bind_value(b, tp_input(b->graph, &tensor), contents.data);
}

/* A lone image of H x W x C would be pooled as H rows, along its width alone. */
static void check_image_layout(const char *flag, layout_flag layout, int rank, const char *path) {
    if (!layout.image_name || rank > 3) return;
    fail("--%s %s names four axes, but %s has three; add N to one image with %s, or use --%s %s "
         "to pool along one axis",
         flag, layout.image_name, path ? path : "--dims", path ? "x[None]" : "--dims 1xCxHxW", flag,
         tp_layout_name(layout.value));
}

static void spread(const char *flag, const axis_list *given, int spatial, int64_t *axes) {
    if (given->count > 1 && given->count != spatial) {
        fail("--%s has %d numbers, but the input has %d spatial %s", flag, given->count, spatial,
             spatial == 1 ? "axis" : "axes");
    }
    for (int i = 0; i < spatial; i++) axes[i] = given->values[given->count > 1 ? i : 0];
}

static tp_value add_pool(const builder *b, tp_value src) {
    const options *flags = b->flags;
    tp_pooling pooling = {
        .kind = (tp_pool_kind)flags->kind,
        .ceil_mode = flags->ceil_mode,
        .nan = (tp_nan_rule)flags->nan,
        .type = (tp_type)flags->pool_type,
        .window_rule = (tp_window_rule)flags->window,
        .divisor = flags->divisor,
        .min_count = flags->min_count,
        .p = flags->p,
    };
    int spatial = b->work->input.rank - 2;
    spread("kernel", &flags->kernel, spatial, pooling.kernel);
    spread("stride", &flags->stride, spatial, pooling.stride);
    spread("dilation", &flags->dilation, spatial, pooling.dilation);
    spread("pad or --pad-begin", &flags->pad_begin, spatial, pooling.pad_begin);
    spread("pad-end", &flags->pad_end, spatial, pooling.pad_end);
    spread("output-size", &flags->output_size, spatial, pooling.output_size);
    return tp_pool(b->graph, src, &pooling);
}

/* Ops on s32 alone are exact, so a whole number beside s32 is one too. */
static array scalar_operand(double number, tp_type beside) {
    array scalar = {.type = TP_F32, .data = allocate(sizeof(float))};
    if (beside == TP_S32 && number >= INT32_MIN && number <= INT32_MAX &&
        (int32_t)number == number) {
        scalar.type = TP_S32;
        *(int32_t *)scalar.data = (int32_t)number;
    } else {
        *(float *)scalar.data = (float)number;
    }
    return scalar;
}

static tp_value add_post_op(const builder *b, tp_value src, const post_op *post) {
    tp_tensor value = describe(b, src);
    if (value.type == TP_U8 && negates(post)) {
        fail("a --post that negates u8 would give only zeros; pool with --pool-type s32 or f32");
    }
    if (!post->is_binary) {
        return tp_eltwise(b->graph, src, (tp_eltwise_op)post->op, (float)post->values[0],
                          (float)post->values[1]);
    }
    array contents =
        post->path ? read_npy(post->path) : scalar_operand(post->values[0], value.type);
    tp_tensor tensor = tensor_of_operand(&contents, &value, b->work->input.layout, post->path);
    tp_value operand = bind_value(b, tp_input(b->graph, &tensor), contents.data);
    return tp_binary(b->graph, src, operand, (tp_binary_op)post->op);
}

static void build_graph(const builder *b, const char *input_path) {
    const options *flags = b->flags;
    tp_value value = input_path ? add_file_input(b, input_path) : add_generated_input(b);
    b->work->input = describe(b, value);
    check_image_layout("layout", flags->layout, b->work->input.rank, input_path);
    check_image_layout("out-layout", flags->out_layout, b->work->input.rank, input_path);
    if (flags->kind != KIND_NONE) value = add_pool(b, value);
    for (int i = 0; i < flags->post_op_count; i++)
        value = add_post_op(b, value, &flags->post_ops[i]);
    tp_tensor as = {
        .type = (tp_type)flags->out_type,
        .layout = flags->out_layout.value ? flags->out_layout.value : flags->layout.value,
    };
    b->work->output = describe(b, bind_value(b, tp_output(b->graph, value, &as), NULL));
}

/* Destroys the graph. */
static tp_plan *compile(tp_device *device, const options *flags, tp_graph *graph) {
    tp_compile_options compile_options = {
        .no_fusion = flags->no_fusion,
        .layout_policy = (tp_layout_policy)flags->policy,
        .max_isa = (tp_isa)flags->isa,
        .tile_bytes = (size_t)flags->tile_bytes,
        .no_jit = flags->no_jit,
    };
    tp_plan *plan = NULL;
    check(tp_compile(device, graph, &compile_options, &plan));
    tp_graph_destroy(graph);
    return plan;
}

void compile_job(tp_device *device, const options *flags, const char *input_path, job *result) {
    *result = (job){0};
    builder b = {.flags = flags, .device = device, .work = result};
    check(tp_graph_create(&b.graph));
    build_graph(&b, input_path);
    result->plan = compile(device, flags, b.graph);
}

tp_plan *compile_named_graph(tp_device *device, const options *flags) {
    model source = {.layout = flags->layout.value};
    check(tp_graph_create(&source.graph));
    flags->graph->add_nodes(&source);
    return compile(device, flags, source.graph);
}

void *allocate_buffers(job *work) {
    tp_binding *input = &work->bindings[0];
    tp_binding *output = &work->bindings[work->binding_count - 1];
    output->data = allocate(output->bytes);
    if (!input->data) {
        input->data = allocate(input->bytes);
        generate_elements(work->input.type, input->data, input->bytes);
    }
    return output->data;
}

void destroy_job(job *work) {
    for (size_t i = 0; i < work->binding_count; i++) free(work->bindings[i].data);
    tp_plan_destroy(work->plan);
}
