#include "tools/cli/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/array.h"
#include "tools/cli/element.h"
#include "tools/cli/fail.h"
#include "tools/cli/filter.h"
#include "tools/cli/npy.h"

static tp_value add_generated_input(const builder *b) {
    const options *flags = b->flags;
    const char *axes = flags->layout.axes;
    if (axes && flags->dims.count != (int)strlen(axes))
        fail_usage("--dims needs a size for each axis of --layout %s", axes);
    if (!axes && flags->dims.count < 3)
        fail_usage("--dims needs N, C and 1 to 3 spatial sizes, or a --layout such as hw");
    if (flags->channels) fail_usage("--channels is for a file; --dims gives them already");
    tp_tensor tensor = {
        .type = (tp_type)flags->type, .layout = flags->layout.value, .rank = flags->dims.count};
    memcpy(tensor.dims, flags->dims.values, sizeof tensor.dims);
    if (axes) {
        array plain = {tensor.type, .rank = tensor.rank};
        memcpy(plain.shape, flags->dims.values, sizeof flags->dims.values);
        tensor = tensor_of_array(&plain, flags->layout, 0, "--dims");
    }
    return bind_value(b, tp_input(b->graph, &tensor), NULL);
}

static tp_value add_file_input(const builder *b, const char *path) {
    if (b->flags->type) fail_usage("--type is for --dims; a file has its own (see --pool-type)");
    array contents = read_npy(path);
    tp_tensor tensor = tensor_of_array(&contents, b->flags->layout, b->flags->channels, path);
    return bind_value(b, tp_input(b->graph, &tensor), &contents);
}

/* A lone image of H x W x C would be pooled as H rows, along its width alone. */
static void check_image_layout(const char *flag, array_layout layout, int rank, const char *path) {
    if (!layout.image_name || rank > 3) return;
    fail("--%s %s names four axes, but %s has three; add N with %s, use --layout %s for one image, "
         "or use --%s %s to pool along one axis",
         flag, layout.image_name, path ? path : "--dims", path ? "x[None]" : "--dims 1xCxHxW",
         layout.value == TP_NSPC ? "hwc" : "chw", flag, tp_layout_name(layout.value));
}

/* A number takes the type of the values beside it if that is f64, or an integer type that holds
 * it. The op is then exact, and narrow types stay in narrow lanes. */
static array scalar_operand(double number, tp_type beside) {
    array scalar = {.type = beside, .data = allocate(sizeof(double))};
    if (beside == TP_F64) {
        *(double *)scalar.data = number;
    } else if (tpi_type_is_integer(beside) && number == trunc(number) &&
               number >= tpi_type_lowest(beside) && number <= (double)tpi_type_highest(beside)) {
        if (fabs(number) >= 0x1p53)
            fail("--post has the number %g; give one past 2^53 as a file", number);
        *(int64_t *)scalar.data = (int64_t)number; /* the low bytes come first */
    } else {
        if (!fits_f32(number))
            fail("--post has the number %g, which beside %s must fit f32", number,
                 tp_type_name(beside));
        scalar.type = TP_F32;
        *(float *)scalar.data = (float)number;
    }
    return scalar;
}

static tp_value add_post_op(const builder *b, tp_value src, const post_op *post) {
    tp_tensor value = describe(b, src);
    if (!tpi_type_is_signed(value.type) && value.type != TP_BOOL && negates(post)) {
        fail("a --post that negates %s would give only zeros; pool with --pool-type s32 or f32",
             tp_type_name(value.type));
    }
    if (!post->is_binary) {
        return tp_eltwise(b->graph, src, (tp_eltwise_op)post->op, (float)post->values[0],
                          (float)post->values[1]);
    }
    array contents =
        post->path ? read_npy(post->path) : scalar_operand(post->values[0], value.type);
    tp_tensor tensor = tensor_of_operand(&contents, &value, b->flags->layout, post->path);
    tp_value operand = bind_value(b, tp_input(b->graph, &tensor), &contents);
    return tp_binary(b->graph, src, operand, (tp_binary_op)post->op);
}

static array_layout output_layout(const options *flags) {
    return flags->out_layout.value ? flags->out_layout : flags->layout;
}

array output_array(const options *flags, const job *work) {
    return array_of_tensor(&work->output, output_layout(flags));
}

static void build_graph(const builder *b, const char *input_path) {
    const options *flags = b->flags;
    tp_value value = input_path ? add_file_input(b, input_path) : add_generated_input(b);
    b->work->input = describe(b, value);
    check_image_layout("layout", flags->layout, b->work->input.rank, input_path);
    check_image_layout("out-layout", flags->out_layout, b->work->input.rank, input_path);
    if (flags->kind != KIND_NONE) value = add_filter(b, value);
    for (int i = 0; i < flags->post_op_count; i++)
        value = add_post_op(b, value, &flags->post_ops[i]);
    tp_tensor as = {
        .type = (tp_type)flags->out_type,
        .layout = output_layout(flags).value,
    };
    b->work->output = describe(b, bind_value(b, tp_output(b->graph, value, &as), NULL));
    (void)output_array(flags, b->work); /* it refuses a layout that cannot hold the result */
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
    builder b = {.flags = flags, .work = result};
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

void *allocate_buffers(job *work, void *mapped) {
    tp_binding *input = &work->bindings[0];
    tp_binding *output = &work->bindings[work->binding_count - 1];
    output->data = mapped ? mapped : allocate(output->bytes);
    work->is_mapped[work->binding_count - 1] = mapped != NULL;
    if (!input->data) {
        input->data = allocate(input->bytes);
        generate_elements(work->input.type, input->data, input->bytes);
    }
    return output->data;
}

void destroy_job(job *work) {
    for (size_t i = 0; i < work->binding_count; i++)
        release_data(work->bindings[i].data, work->bindings[i].bytes, work->is_mapped[i]);
    tp_plan_destroy(work->plan);
}
