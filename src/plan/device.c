/* A device joins a scheduler to an instruction set. */
#include "src/plan/device.h"

#include <stdlib.h>
#include <strings.h>

#include "src/base/alloc.h"
#include "src/base/status.h"

static tp_status cap_from_environment(tp_isa *cap) {
    const char *name = getenv("TILEPOOL_MAX_ISA"); // NOLINT(concurrency-mt-unsafe): only read
    *cap = TP_ISA_AUTO;
    if (!name || !*name) return TP_OK;
    for (; tp_isa_name(*cap); ++*cap) {
        if (strcasecmp(name, tp_isa_name(*cap)) == 0) return TP_OK;
    }
    return TPI_INVALID("TILEPOOL_MAX_ISA is \"%.40s\"; it must be portable, sse42, avx2, avx512, "
                       "neon or sve",
                       name);
}

tp_status tp_device_create(const tp_device_options *options, tp_device **device) {
    static const tp_device_options defaults;
    if (!device) return TPI_INVALID("tp_device_create: device is NULL");
    *device = NULL;
    if (!options) options = &defaults;
    TPI_TRY(tpi_check_reserved("options", options->reserved, TPI_COUNT(options->reserved)));
    tp_isa cap;
    TPI_TRY(cap_from_environment(&cap));

    tp_device *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    tp_status status = tpi_scheduler_create(options, &made->scheduler);
    if (status != TP_OK) {
        tpi_free(made);
        return status;
    }
    made->target = tpi_target_capped(TPI_TARGETS - 1, cap);
    made->info.isa = tpi_target_isa(made->target);
    made->info.vector_bits = 32 * (int)tpi_target_lanes(made->target);
    tpi_scheduler_describe(made->scheduler, &made->info);
    *device = made;
    return TP_OK;
}

void tp_device_destroy(tp_device *device) {
    if (!device) return;
    tpi_scheduler_destroy(device->scheduler);
    tpi_free(device);
}

tp_status tp_device_query(const tp_device *device, tp_device_info *info) {
    if (!device) return TPI_INVALID("tp_device_query: device is NULL");
    if (!info) return TPI_INVALID("tp_device_query: info is NULL");
    *info = device->info;
    return TP_OK;
}

tp_status tp_stream_create(tp_device *device, tp_stream **stream) {
    if (!stream) return TPI_INVALID("tp_stream_create: stream is NULL");
    *stream = NULL;
    if (!device) return TPI_INVALID("tp_stream_create: device is NULL");
    return tpi_stream_create(device->scheduler, stream);
}
