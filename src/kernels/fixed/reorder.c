#include "src/kernels/fixed/reorder.h"

#include "src/kernels/cpu.h"
#include "src/kernels/fixed/copy_tables.h"
#include "src/kernels/fixed/nest.h"

/* A shorter row may be mostly ragged ends. */
enum { MIN_NONTEMPORAL_BYTES = 256 };

#define DECLARE(name, isa, in_block)                                                               \
    extern const tpi_copy_table tpi_copy_table_##name;                                             \
    extern const tpi_transpose_table tpi_transpose_table_##name;
#define COPIES(name, isa, in_block) &tpi_copy_table_##name,
#define TRANSPOSES(name, isa, in_block) &tpi_transpose_table_##name,
TPI_EACH_TARGET(DECLARE)
static const tpi_copy_table *const tables[] = {TPI_EACH_TARGET(COPIES)};
static const tpi_transpose_table *const transposes[] = {TPI_EACH_TARGET(TRANSPOSES)};

static tpi_plane swapped(const tpi_plane *plane) {
    return (tpi_plane){.size = plane->size,
                       .columns = plane->rows,
                       .rows = plane->columns,
                       .to_column = plane->to_row,
                       .to_row = plane->to_column,
                       .from_column = plane->from_row,
                       .from_row = plane->from_column};
}

/* Whether lines `stride` apart, over `bytes` of elements, evict each other. */
static bool crowds(int64_t stride, int64_t bytes, int64_t size) {
    return tpi_min(stride & -stride, TPI_L1_WAY_BYTES) * bytes >
           TPI_L1_WAY_BYTES * TPI_L1_WAYS * size;
}

/* Unpacking is the faster, unless it must keep more lines than the cache will. */
static tpi_copy_kernel transpose_kernel(tpi_target limit, const tpi_plane *plane) {
    int64_t size = plane->size, row = plane->columns * size, column = plane->rows * size;
    tpi_target target = tpi_target_fitting(limit, tpi_max(row, column) / 4);
    int64_t vector = 4 * tpi_target_lanes(target);
    if (column < vector) return row < vector ? tables[target]->strided : transposes[target]->unpack;
    bool crowded = crowds(plane->from_column, vector, size) && !crowds(plane->to_row, vector, size);
    return row < vector || crowded ? transposes[target]->pack : transposes[target]->unpack;
}

/* May swap the plane's rows and columns to suit the kernel. */
static tpi_copy_kernel prepare_copy(tpi_target target, tpi_plane *plane) {
    int64_t size = plane->size;
    if (plane->to_column != size && plane->to_row == size) *plane = swapped(plane);
    if (plane->to_column != size) return tables[target]->strided;
    if (plane->from_column == size) return tables[target]->rows;
    if (plane->from_column == 0) return tables[target]->fill;
    if (plane->from_column == -size) return tables[target]->reversed;
    if (plane->from_row != size || plane->rows == 1) return tables[target]->strided;
    return transpose_kernel(target, plane);
}

/* The same, past the caches where the plane allows. */
static tpi_copy_kernel prepare_nontemporal(tpi_target target, tpi_plane *plane) {
    const tpi_copy_kernel copy = prepare_copy(target, plane);
    const bool suits =
        copy == tables[target]->rows && plane->columns * plane->size >= MIN_NONTEMPORAL_BYTES;
    return suits ? tables[target]->nontemporal : copy;
}

void tpi_fence_nontemporal(tpi_target target) { tables[target]->fence_nontemporal(); }

static void copy_box(tpi_target target, const tpi_view *result, const tpi_view *source,
                     const tpi_box *box, bool is_nontemporal) {
    const tpi_view *views[] = {result, source};
    for (int64_t channel = box->begin[TPI_C]; channel < box->end[TPI_C];) {
        tpi_nest nest;
        channel = tpi_nest_start(&nest, views, 2, box, channel);
        const tpi_loop *columns = &nest.loops[0], *rows = &nest.loops[1];
        tpi_plane plane = {.size = tpi_type_bytes(result->tensor.type),
                           .columns = columns->count,
                           .rows = rows->count,
                           .to_column = columns->strides[0],
                           .to_row = rows->strides[0],
                           .from_column = columns->strides[1],
                           .from_row = rows->strides[1]};
        tpi_copy_kernel copy =
            (is_nontemporal ? prepare_nontemporal : prepare_copy)(target, &plane);
        do {
            copy(nest.at[0], nest.at[1], &plane);
        } while (tpi_nest_advance(&nest));
    }
}

void tpi_reorder_run(tpi_target target, const tpi_view *result, const tpi_view *source,
                     const tpi_box *box) {
    copy_box(target, result, source, box, false);
}

void tpi_reorder_nontemporal(tpi_target target, const tpi_view *result, const tpi_view *source,
                             const tpi_box *box) {
    copy_box(target, result, source, box, true);
    tpi_fence_nontemporal(target);
}

/* The view in which `box` lies at `origin` plus its own place. Unless it starts a block, the box
 * lies within one, and the view takes its channels for unblocked ones. */
static tpi_view moved_view(const tpi_view *view, const int64_t origin[TPI_AXES], const tpi_box *box,
                           bool in_one_block) {
    int64_t corner[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) corner[axis] = origin[axis] + box->begin[axis];
    tpi_view moved = {tpi_view_at(view, corner), *box, view->tensor};
    if (in_one_block && moved.tensor.block > 1) {
        moved.tensor.block = 1;
        moved.tensor.strides[TPI_C] = tpi_type_bytes(moved.tensor.type);
    }
    return moved;
}

static int64_t left_in_block(const tpi_view *view, int64_t channel) {
    const int64_t block = view->tensor.block;
    return block == 1 ? INT64_MAX : block - (channel & (block - 1));
}

void tpi_copy_between(tpi_target target, const tpi_view *result, const int64_t to[TPI_AXES],
                      const tpi_view *source, const int64_t from[TPI_AXES], const tpi_box *box,
                      bool is_nontemporal) {
    const int64_t first = box->begin[TPI_C], end = box->end[TPI_C];
    const bool shifted = ((first | to[TPI_C]) & (result->tensor.block - 1)) ||
                         ((first | from[TPI_C]) & (source->tensor.block - 1));
    for (tpi_box run = *box; run.begin[TPI_C] < end; run.begin[TPI_C] = run.end[TPI_C]) {
        const int64_t channel = run.begin[TPI_C];
        const int64_t in_block = tpi_min(left_in_block(result, to[TPI_C] + channel),
                                         left_in_block(source, from[TPI_C] + channel));
        run.end[TPI_C] = shifted ? channel + tpi_min(in_block, end - channel) : end;
        const tpi_view there = moved_view(result, to, &run, shifted);
        const tpi_view here = moved_view(source, from, &run, shifted);
        (is_nontemporal ? tpi_reorder_nontemporal : tpi_reorder_run)(target, &there, &here, &run);
    }
}

/* It rewrites the real channels too, so the box must hold all of the last block's. */
static void trim_last_block(tpi_target target, const tpi_view *result, const tpi_box *box) {
    const tpi_tensor *tensor = &result->tensor;
    const int64_t size = tpi_type_bytes(tensor->type),
                  real = tensor->dims[TPI_C] & (tensor->block - 1);
    const int64_t block = tensor->block * size, row = tpi_box_extent(box, TPI_W) * block;
    const int64_t rows = tensor->strides[TPI_H] == row ? tpi_box_extent(box, TPI_H) : 1;
    int64_t at[TPI_AXES] = {0, tensor->dims[TPI_C] - real, 0, 0, box->begin[TPI_W]};
    for (at[TPI_N] = box->begin[TPI_N]; at[TPI_N] < box->end[TPI_N]; at[TPI_N]++) {
        for (at[TPI_D] = box->begin[TPI_D]; at[TPI_D] < box->end[TPI_D]; at[TPI_D]++) {
            for (at[TPI_H] = box->begin[TPI_H]; at[TPI_H] < box->end[TPI_H]; at[TPI_H] += rows)
                tables[target]->trim_blocks(tpi_view_at(result, at), rows * row, block,
                                            real * size);
        }
    }
}

void tpi_zero_padding(tpi_target target, const tpi_view *result, const tpi_box *box) {
    const tpi_tensor *tensor = &result->tensor;
    int64_t channels = tensor->dims[TPI_C];
    if (box->end[TPI_C] != channels || !(channels & (tensor->block - 1))) return;
    if (box->begin[TPI_C] <= (channels & -tensor->block) && tpi_box_extent(box, TPI_W) > 1) {
        trim_last_block(target, result, box);
        return;
    }
    int64_t zero = 0;
    tpi_view zeros = {.data = (char *)&zero,
                      .tensor = {.type = tensor->type, .block = 1, .dims = {1, 1, 1, 1, 1}}};
    tpi_box padding = *box;
    padding.begin[TPI_C] = channels;
    padding.end[TPI_C] = (channels | (tensor->block - 1)) + 1;
    tpi_reorder_run(target, result, &zeros, &padding);
}
