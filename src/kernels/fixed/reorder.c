#include "src/kernels/fixed/reorder.h"

#include "src/kernels/fixed/copy_tables.h"
#include "src/kernels/fixed/nest.h"

/* Lines this far apart share a set of L1, which keeps at least this many of them. */
enum { SET_PERIOD = 4096, WAYS = 8 };
/* A shorter row may be mostly ragged ends. */
enum { MIN_NONTEMPORAL_BYTES = 256 };

#define DECLARE(name, isa, lanes)                                                                  \
    extern const tpi_copy_table tpi_copy_table_##name;                                             \
    extern const tpi_transpose_table tpi_transpose_table_##name;
#define COPIES(name, isa, lanes) &tpi_copy_table_##name,
#define TRANSPOSES(name, isa, lanes) &tpi_transpose_table_##name,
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
    return tpi_min(stride & -stride, SET_PERIOD) * bytes > SET_PERIOD * WAYS * size;
}

/* Unpacking is the faster, unless it must keep more lines than the cache will. */
static tpi_copy_kernel transpose_kernel(tpi_target most, const tpi_plane *plane) {
    int64_t size = plane->size, row = plane->columns * size, column = plane->rows * size;
    tpi_target target = tpi_target_fitting(most, tpi_max(row, column) / 4);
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
