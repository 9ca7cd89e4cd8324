#include "tools/benchmark/layers.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CORE_CHANNELS = 16 };

const layer model_layers[] = {
    {"resnet_stem_b1", "max 1x64x112x112 3x3 2x2 1x1"},
    {"resnet_stem_b32", "max 32x64x112x112 3x3 2x2 1x1"},
    {"vgg_pool1", "max 1x64x224x224 2x2 2x2 0x0"},
    {"vgg_pool4", "max 8x512x28x28 2x2 2x2 0x0"},
    {"alexnet_pool1", "max 16x96x55x55 3x3 2x2 0x0"},
    {"googlenet_branch", "max 1x480x14x14 3x3 1x1 1x1"},
    {"inception_branch", "avg_exclude 8x288x35x35 3x3 1x1 1x1"},
    {"densenet_transition", "avg_include 8x128x56x56 2x2 2x2 0x0"},
    {"resnet_head", "avg_include 32x2048x7x7 7x7 1x1 0x0"},
    {"squeeze_excite", "avg_include 1x96x56x56 56x56 1x1 0x0"},
    {"yolo_sppf", "max 1x256x20x20 5x5 1x1 2x2"},
    {"yolo_spp13", "max 1x512x19x19 13x13 1x1 6x6"},
    {"centernet_peaks", "max 1x80x128x128 3x3 1x1 1x1"},
    {"superpoint_nms", "max 1x1x480x640 9x9 1x1 4x4"},
    {"rgb_downscale", "avg_include 4x3x720x1280 2x2 2x2 0x0"},
    {"unet3d_pool1", "max 1x64x64x64x64 2x2x2 2x2x2 0x0x0"},
    {"i3d_pool1", "max 1x64x16x112x112 1x3x3 2x2x2 0x1x1"},
    {"audio_pool", "max 8x128x8000 4 4 0"},
    {"series_moving_avg", "avg_include 32x512x120 25 1 0"},
    {"dilated_max", "max 1x64x56x56 3x3 1x1 0x0 2x2"},
    {NULL, NULL},
};

const layer window_layers[] = {
    {"keypoints_max", "max 1x1x480x640 31x31 1x1 15x15"},
    {"keypoints_avg", "avg_include 1x1x480x640 31x31 1x1 15x15"},
    {"masks_max", "max 8x1x352x352 31x31 1x1 15x15"},
    {"masks_avg", "avg_include 8x1x352x352 31x31 1x1 15x15"},
    {"heatmaps_max", "max 1x80x128x128 31x31 1x1 15x15"},
    {"heatmaps_avg", "avg_exclude 1x80x128x128 31x31 1x1 15x15"},
    {"features_max", "max 2x256x56x56 31x31 1x1 15x15"},
    {"features_avg", "avg_exclude 2x256x56x56 31x31 1x1 15x15"},
    {NULL, NULL},
};

static void require(bool holds, const layer *self, const char *rule) {
    if (!holds) errx(EXIT_FAILURE, "shape '%s': %s", self->shape, rule);
}

static tp_pool_kind parse_kind(const layer *self, const char *word) {
    tp_pool_kind kind = TP_POOL_MAX;
    while (strcmp(word, pool_kind_name(kind)) != 0)
        require(++kind < TP_POOL_LP, self, "the kind must be max, avg_include or avg_exclude");
    return kind;
}

static void parse_axes(const layer *self, const char *word, int axes, int64_t *values) {
    require(parse_extents(word, values, TP_MAX_SPATIAL) == axes, self,
            "kernel, stride, pad and dilation need one number for each spatial axis");
}

/* The libraries disagree by default about a window with no real tap, so none may have one. */
static void check_axis(const layer *self, const problem *job, int axis) {
    const tp_pooling *pooling = &job->pooling;
    require(pooling->kernel[axis] > 0 && pooling->stride[axis] > 0 && pooling->dilation[axis] > 0,
            self, "kernel, stride and dilation must be positive");
    int64_t size = job->src.dims[axis + 2];
    int64_t begin = pooling->pad_begin[axis], end = pooling->pad_end[axis],
            span = window_span(pooling, axis);
    require(begin >= 0 && begin < span && end >= 0 && end < span, self,
            "a pad must be 0 or more, and smaller than the window");
    require(size + begin + end >= span && size >= pooling->dilation[axis], self,
            "the window does not fit the input");
}

problem layer_problem(const layer *self) {
    char words[7][64];
    int count = sscanf(self->shape, "%63s %63s %63s %63s %63s %63s %63s", words[0], words[1],
                       words[2], words[3], words[4], words[5], words[6]);
    require(count == 5 || count == 6, self, "expected KIND DIMS KERNEL STRIDE PAD [DILATION]");
    problem job = {.pooling = {.kind = parse_kind(self, words[0])}};
    job.src.rank = parse_extents(words[1], job.src.dims, TP_MAX_RANK);
    require(job.src.rank >= 3 && tp_tensor_bytes(&job.src), self,
            "dims must be 3 to 5 positive numbers, such as 1x64x56x56");
    int axes = job.src.rank - 2;
    for (int axis = 0; axis < axes; axis++) job.pooling.dilation[axis] = 1;
    parse_axes(self, words[2], axes, job.pooling.kernel);
    parse_axes(self, words[3], axes, job.pooling.stride);
    char *end_pads = words[4];
    const char *begin_pads = strsep(&end_pads, ":");
    parse_axes(self, begin_pads, axes, job.pooling.pad_begin);
    parse_axes(self, end_pads ? end_pads : begin_pads, axes, job.pooling.pad_end);
    if (count == 6) parse_axes(self, words[5], axes, job.pooling.dilation);
    for (int axis = 0; axis < axes; axis++) check_axis(self, &job, axis);
    return job;
}

bool is_core(const problem *job) {
    for (int axis = 0; axis < job->src.rank - 2; axis++)
        if (job->pooling.dilation[axis] > 1) return false;
    return job->src.dims[1] >= CORE_CHANNELS;
}
