#include "src/sched/kernel.h"

#include <inttypes.h>
#include <limits.h>

#include "src/base/status.h"

static tp_status import_dims(const tp_kernel *given, tpi_kernel *kernel) {
    if (given->rank < 1 || given->rank > TP_MAX_GRID_RANK)
        return TPI_INVALID("kernel.rank is %d; it must be 1 to 3", given->rank);
    double tiles = 1;
    for (int axis = 0; axis < TP_MAX_GRID_RANK; axis++) {
        const int64_t dim = given->dims[axis];
        if (dim < 0 || (axis >= given->rank && dim != 0)) {
            return TPI_INVALID("kernel.dims[%d] is %" PRId64 "; it must be %s", axis, dim,
                               axis < given->rank ? "0 or more" : "0, past the rank");
        }
        if (axis < given->rank) tiles *= (double)dim;
        kernel->dims[axis] = axis < given->rank ? (uint32_t)dim : 1;
    }
    if (tiles > INT32_MAX) return TPI_INVALID("kernel.dims give more than %d tiles", INT32_MAX);
    kernel->rank = given->rank;
    kernel->tiles = (int64_t)tiles;
    return TP_OK;
}

static tp_status import_name(const char *name, tpi_kernel *kernel) {
    kernel->name[0] = '\0';
    if (!name) return TP_OK;
    TPI_TRY(tpi_check_utf8("kernel.name", name));
    tpi_copy_utf8(kernel->name, sizeof kernel->name, name);
    return TP_OK;
}

tp_status tpi_kernel_import(const tp_kernel *given, tpi_kernel *kernel) {
    if (!given) return TPI_INVALID("kernel is NULL");
    TPI_TRY(tpi_check_reserved("kernel", given->reserved, TPI_COUNT(given->reserved)));
    if (!given->run_tile) return TPI_INVALID("kernel.run_tile is NULL");
    if (given->max_threads < 0)
        return TPI_INVALID("kernel.max_threads is %d; it must be 0 or more", given->max_threads);
    kernel->run_tile = given->run_tile;
    kernel->context = given->context;
    kernel->scratch_bytes = given->scratch_bytes;
    kernel->max_threads = given->max_threads ? given->max_threads : INT_MAX;
    kernel->tile_address = given->tile_address;
    TPI_TRY(import_dims(given, kernel));
    return import_name(given->name, kernel);
}

/* `index` must start zeroed. */
static void find_index(const tpi_kernel *kernel, int64_t tile, int64_t index[TP_MAX_GRID_RANK]) {
    uint32_t rest = (uint32_t)tile;
    for (int axis = kernel->rank - 1; axis > 0; axis--) {
        index[axis] = rest % kernel->dims[axis];
        rest /= kernel->dims[axis];
    }
    index[0] = rest;
}

__attribute__((cold)) static tp_status fail_tile(const tpi_kernel *kernel, const tp_tile *tile,
                                                 int error) {
    char where[TPI_NAME_BYTES], name[2 * TPI_NAME_BYTES] = "";
    tpi_text_put_name(&(tpi_text){name, sizeof name, 0}, kernel->name, false);
    tpi_trim_utf8(name);
    tpi_text text = {where, sizeof where, 0};
    for (int axis = 0; axis < kernel->rank; axis++)
        tpi_text_put(&text, "%s%" PRId64, axis ? ", " : "", tile->index[axis]);
    return TPI_FAIL(TP_KERNEL_FAILED, "tile (%s) of %s%s returned %d", where,
                    name[0] ? "the kernel " : "a kernel", name, error);
}

static tp_status run_tile(const void *data, void *context, int64_t number,
                          const tpi_tile_env *env) {
    (void)context;
    const tpi_kernel *kernel = data;
    tp_tile tile = {.scratch = env->scratch, .worker = env->thread_id, .home = env->home};
    find_index(kernel, number, tile.index);
    const int error = kernel->run_tile(kernel->context, &tile);
    return error == 0 ? TP_OK : fail_tile(kernel, &tile, error);
}

static const void *tile_address(const void *data, void *context, int64_t number) {
    (void)context;
    const tpi_kernel *kernel = data;
    int64_t index[TP_MAX_GRID_RANK] = {0};
    find_index(kernel, number, index);
    return kernel->tile_address(kernel->context, index);
}

static void put_name(const void *data, void *context, tpi_text *name) {
    (void)context;
    const tpi_kernel *kernel = data;
    tpi_text_put(name, "%s", kernel->name[0] ? kernel->name : "kernel");
}

tpi_job tpi_kernel_job(const tpi_kernel *kernel, tpi_grid *grid) {
    *grid = (tpi_grid){.run_tile = run_tile,
                       .tile_address = kernel->tile_address ? tile_address : NULL,
                       .put_name = put_name,
                       .data = kernel,
                       .tiles = kernel->tiles,
                       .max_threads = kernel->max_threads};
    return (tpi_job){.grids = grid, .grid_count = 1, .scratch_bytes = kernel->scratch_bytes};
}
