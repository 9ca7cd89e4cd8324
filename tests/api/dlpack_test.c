/* DLPack's tensors, as its own header lays them out. */
#include <criterion/criterion.h>
#include <dlpack/dlpack.h>

#include "tests/support/enums.h"
#include "tests/support/refusal.h"

#define AXES(...) ((int64_t[]){__VA_ARGS__})

static DLTensor floats(void *data, int ndim, int64_t *shape, int64_t *strides) {
    return (DLTensor){.data = data,
                      .device = {kDLCPU, 0},
                      .ndim = ndim,
                      .dtype = {kDLFloat, 32, 1},
                      .shape = shape,
                      .strides = strides};
}

static tp_tensor described(DLTensor dl, int rank) {
    tp_tensor tensor;
    cr_assert_eq(tp_dlpack_describe(&dl, rank, &tensor), TP_OK, "%s", tp_last_error());
    return tensor;
}

static tp_layout layout_of(int64_t *shape, int64_t *strides) {
    return described(floats(NULL, 4, shape, strides), 0).layout;
}

Test(dlpack, the_layout_is_read_from_the_strides) {
    int64_t shape[] = {2, 3, 4, 5};
    cr_expect_eq(layout_of(shape, NULL), TP_NCSP);
    cr_expect_eq(layout_of(shape, AXES(60, 20, 5, 1)), TP_NCSP);
    cr_expect_eq(layout_of(shape, AXES(60, 1, 15, 3)), TP_NSPC);
    cr_expect_eq(layout_of(shape, AXES(0, 20, 5, 1)), TP_STRIDED);
    /* An axis of one element may have any stride, and so may all those of an empty tensor. */
    cr_expect_eq(layout_of(AXES(1, 3, 1, 5), AXES(-7, 1, 99, 3)), TP_NSPC);
    cr_expect_eq(layout_of(AXES(0, 3, 4, 5), AXES(0, 0, 0, -1)), TP_NCSP);

    const tp_tensor crop = described(floats(NULL, 4, shape, AXES(120, 40, 8, 1)), 0);
    cr_expect_eq(crop.layout, TP_STRIDED);
    cr_expect_arr_eq(crop.dims, shape, sizeof shape);
    cr_expect_arr_eq(crop.strides, AXES(120, 40, 8, 1), sizeof shape);
}

Test(dlpack, ones_make_up_the_rank) {
    const tp_tensor bias = described(floats(NULL, 3, AXES(7, 1, 1), AXES(1, 1, 1)), 4);
    cr_expect_eq(bias.rank, 4);
    cr_expect_arr_eq(bias.dims, AXES(1, 7, 1, 1), 4 * sizeof(int64_t));
    const tp_tensor scalar = described(floats(NULL, 0, NULL, NULL), 0);
    cr_expect_eq(scalar.rank, 3);
    cr_expect_eq(tp_tensor_bytes(&scalar), sizeof(float));
}

Test(dlpack, every_type_has_its_code) {
    enum { BOOL = 6, E4M3FN = 10, E5M2 = 12 }; /* of later versions of DLPack */
    const DLDataType codes[] = {
        [TP_F32] = {kDLFloat, 32, 1},  [TP_BF16] = {kDLBfloat, 16, 1}, [TP_F16] = {kDLFloat, 16, 1},
        [TP_F8_E4M3] = {E4M3FN, 8, 1}, [TP_F8_E5M2] = {E5M2, 8, 1},    [TP_S32] = {kDLInt, 32, 1},
        [TP_S8] = {kDLInt, 8, 1},      [TP_U8] = {kDLUInt, 8, 1},      [TP_S64] = {kDLInt, 64, 1},
        [TP_U16] = {kDLUInt, 16, 1},   [TP_S16] = {kDLInt, 16, 1},     [TP_F64] = {kDLFloat, 64, 1},
        [TP_BOOL] = {BOOL, 8, 1},      [TP_U32] = {kDLUInt, 32, 1},    [TP_U64] = {kDLUInt, 64, 1}};
    DLTensor dl = floats(NULL, 0, NULL, NULL);
    TPI_FOR_EACH_TYPE (type) {
        dl.dtype = codes[type];
        cr_expect_eq(described(dl, 0).type, type);
    }
}

#define EXPECT_REFUSED(change, status, words)                                                      \
    do {                                                                                           \
        DLTensor dl = floats(NULL, 3, shape, NULL);                                                \
        change;                                                                                    \
        EXPECT_STATUS(tp_dlpack_describe(&dl, 0, &tensor), status, words);                         \
    } while (0)

Test(dlpack, what_cannot_be_described_is_refused) {
    int64_t shape[] = {2, 3, 4};
    tp_tensor tensor = {.rank = -1};
    EXPECT_REFUSED(dl.device.device_type = kDLCUDA, TP_UNSUPPORTED, "device");
    EXPECT_REFUSED(dl.dtype.bits = 128, TP_UNSUPPORTED, "float128");
    EXPECT_REFUSED(dl.dtype.code = 200, TP_UNSUPPORTED, "200");
    EXPECT_REFUSED(dl.dtype.lanes = 4, TP_UNSUPPORTED, "lanes");
    EXPECT_REFUSED(dl.ndim = 6, TP_INVALID_ARGUMENT, "ndim");
    EXPECT_REFUSED(dl.ndim = -1, TP_INVALID_ARGUMENT, "ndim");
    EXPECT_REFUSED(dl.shape = NULL, TP_INVALID_ARGUMENT, "shape");
    EXPECT_REFUSED(dl.shape = AXES(2, -3, 4), TP_INVALID_ARGUMENT, "dims");
    const DLTensor good = floats(NULL, 3, shape, NULL);
    EXPECT_INVALID(tp_dlpack_describe(&good, 2, &tensor), "rank");
    DLTensor wrapped = good;
    wrapped.byte_offset = (uint64_t)-4;
    EXPECT_INVALID(tp_dlpack_describe(&wrapped, 0, &tensor), "byte_offset");
    EXPECT_INVALID(tp_dlpack_describe(NULL, 0, &tensor), "dl_tensor");
    EXPECT_INVALID(tp_dlpack_describe(&good, 0, NULL), "tensor");
    cr_expect_eq(tensor.rank, -1);
}

Test(dlpack, a_crop_is_pooled_where_it_lies) {
    float image[] = {99, 99, 99, 99, 99, 99, 1, 5, 2, 0, 99, 4, 3, 7, 6}, maxima[2];
    DLTensor crop = floats(image, 4, AXES(1, 1, 2, 4), AXES(15, 15, 5, 1));
    crop.byte_offset = 6 * sizeof(float);
    const DLTensor result = floats(maxima, 1, AXES(2), NULL);

    tp_graph *graph;
    tp_device *device;
    tp_plan *plan;
    cr_assert_eq(tp_graph_create(&graph), TP_OK);
    const tp_tensor source = described(crop, 0);
    const tp_value in = tp_input(graph, &source);
    const tp_value max = tp_pool(graph, in, &(tp_pooling){.kernel = {2, 2}, .stride = {2, 2}});
    const tp_value out = tp_output(graph, max, NULL);
    cr_assert_eq(tp_device_create(NULL, &device), TP_OK);
    cr_assert_eq(tp_compile(device, graph, NULL, &plan), TP_OK);

    tp_binding bindings[2];
    cr_assert_eq(tp_dlpack_bind(plan, in, &crop, &bindings[0]), TP_OK);
    cr_assert_eq(tp_dlpack_bind(plan, out, &result, &bindings[1]), TP_OK);
    cr_expect_eq(bindings[0].data, &image[6]);
    cr_expect_eq(bindings[0].bytes, 9 * sizeof(float));
    cr_assert_eq(tp_run(plan, bindings, 2), TP_OK);
    cr_expect(maxima[0] == 5 && maxima[1] == 7);

    const DLTensor dense = floats(image, 4, crop.shape, NULL);
    DLTensor integers = crop;
    integers.dtype.code = kDLInt;
    EXPECT_INVALID(tp_dlpack_bind(plan, in, &dense, bindings), "strides");
    EXPECT_INVALID(tp_dlpack_bind(plan, in, &integers, bindings), "s32");
    EXPECT_INVALID(tp_dlpack_bind(plan, in, &result, bindings), "1x1x1x2");
    EXPECT_INVALID(tp_dlpack_bind(plan, max, &result, bindings), "value");
    EXPECT_INVALID(tp_dlpack_bind(NULL, in, &crop, bindings), "plan");
    EXPECT_INVALID(tp_dlpack_bind(plan, in, &crop, NULL), "binding");
    cr_expect_eq(bindings[0].data, &image[6]);

    tp_plan_destroy(plan);
    tp_device_destroy(device);
    tp_graph_destroy(graph);
}
