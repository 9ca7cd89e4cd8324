/* Creates buffers, and finds the tile that works on each byte of one that follows a plan. */
#include <inttypes.h>

#include "src/base/status.h"
#include "src/base/strides.h"
#include "src/plan/boxes.h"
#include "src/plan/query.h"
#include "src/sched/buffer.h"

typedef struct {
    const tp_plan *plan;
    int port;
} plan_port;

/* Finds the element that lies `offset` bytes from a tensor's first. False if none lies there. */
static bool element_at(const tpi_tensor *given, int64_t offset, int64_t at[TPI_AXES]) {
    const tpi_tensor ascending = tpi_ascending(given), *tensor = &ascending;
    offset += tpi_first_offset(given);
    bool is_done[TPI_AXES] = {false};
    for (int turn = 0; turn < TPI_AXES && offset >= 0; turn++) {
        int outer = TPI_NONE;
        for (int axis = 0; axis < TPI_AXES; axis++) {
            if (!is_done[axis] &&
                (outer == TPI_NONE || tensor->strides[axis] > tensor->strides[outer]))
                outer = axis;
        }
        is_done[outer] = true;
        const int64_t block = outer == TPI_C ? tensor->block : 1, stride = tensor->strides[outer];
        const int64_t steps =
            stride ? tpi_min(offset / stride, (tensor->dims[outer] - 1) / block) : 0;
        at[outer] = tpi_is_reversed(given, outer) ? given->dims[outer] - 1 - steps : steps * block;
        offset -= steps * stride;
    }
    return offset >= 0 && offset < tensor->block * tpi_type_bytes(tensor->type);
}

/* The first stage that touches the byte decides. */
static double share_at(const void *context, size_t offset) {
    const plan_port *self = context;
    const tp_plan *plan = self->plan;
    for (const tpi_stage *stage = plan->stages; stage != plan->stages + plan->stage_count;
         stage++) {
        for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count;
             slot++) {
            const tpi_storage *storage = &slot->storage;
            int64_t at[TPI_AXES];
            if (storage->space != TPI_IN_PORT || storage->owner != self->port ||
                !element_at(&storage->tensor, (int64_t)offset - storage->offset, at))
                continue;
            const int64_t tile = tpi_tile_near(&stage->tiling, storage->tensor.dims, at);
            return ((double)tile + 0.5) / (double)tpi_tile_count(&stage->tiling);
        }
    }
    return -1;
}

static tp_status create_with_tiles(tp_device *device, tp_buffer_options options,
                                   tp_buffer **buffer) {
    if (!options.plan)
        return TPI_INVALID("options.plan is NULL, but TP_PLACE_WITH_TILES needs one");
    if (options.plan->device != device)
        return TPI_INVALID("options.plan belongs to another device");
    const plan_port port = {options.plan, tpi_plan_port(options.plan, options.value)};
    if (port.port == TPI_NONE)
        return TPI_INVALID("options.value is no input or output of the plan's graph");
    const int64_t needed = options.plan->ports[port.port].bytes;
    if (options.bytes == 0) options.bytes = (size_t)needed;
    if (options.bytes < (size_t)needed)
        return TPI_INVALID("options.bytes is %zu, but the value needs %" PRId64, options.bytes,
                           needed);
    return tpi_buffer_create(device->scheduler, &options, &(tpi_tile_map){share_at, &port}, buffer);
}

tp_status tp_buffer_create(tp_device *device, const tp_buffer_options *options,
                           tp_buffer **buffer) {
    if (!buffer) return TPI_INVALID("tp_buffer_create: buffer is NULL");
    *buffer = NULL;
    if (!device) return TPI_INVALID("tp_buffer_create: device is NULL");
    if (!options) return TPI_INVALID("tp_buffer_create: options is NULL");
    TPI_TRY(tpi_check_reserved("options", options->reserved, TPI_COUNT(options->reserved)));
    switch (options->placement) {
    case TP_PLACE_WITH_TILES: return create_with_tiles(device, *options, buffer);
    case TP_PLACE_FIRST_TOUCH:
    case TP_PLACE_ON_NUMA_NODE:
    case TP_PLACE_INTERLEAVED:
        if (options->plan || options->value.id) {
            return TPI_INVALID("options.%s is set, but only TP_PLACE_WITH_TILES reads it",
                               options->plan ? "plan" : "value");
        }
        return tpi_buffer_create(device->scheduler, options, NULL, buffer);
    }
    return TPI_INVALID("options.placement %d is not a tp_placement", (int)options->placement);
}
