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

static tpi_cpu describe_cpu(const tpi_scheduler *scheduler, int threads) {
    const tpi_cache_level l2 = tpi_scheduler_cache(scheduler, 2);
    const tpi_caches measured = {.l2_bytes_per_thread = l2.bytes_per_thread,
                                 .l2_bytes = l2.total_bytes,
                                 .last_level_bytes = tpi_scheduler_cache(scheduler, 3).total_bytes};
    tpi_cpu cpu = tpi_cpu_detect();
    cpu.caches = tpi_caches_or_typical(measured, threads);
    return cpu;
}

tp_status tp_device_create(const tp_device_options *options, tp_device **device) {
    static const tp_device_options defaults;
    if (!device) return TPI_INVALID("tp_device_create: device is NULL");
    *device = NULL;
    if (!options) options = &defaults;
    tp_isa cap;
    TPI_TRY(cap_from_environment(&cap));

    tp_device *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    tp_status status = tpi_scheduler_create(options, &made->scheduler);
    if (status != TP_OK) {
        tpi_free(made);
        return status;
    }
    made->refcount = 1;
    made->target = tpi_target_capped(TPI_TARGETS - 1, cap);
    made->info.isa = tpi_target_isa(made->target);
    made->info.vector_bits = 32 * (int)tpi_target_lanes(made->target);
    tpi_scheduler_describe(made->scheduler, &made->info);
    made->cpu = describe_cpu(made->scheduler, made->info.threads);
    *device = made;
    return TP_OK;
}

void tp_device_destroy(tp_device *device) {
    if (!device || --device->refcount > 0) return;
    tpi_scheduler_release(device->scheduler);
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

tp_status tp_device_query_numa(const tp_device *device, int index, tp_numa_info *info) {
    if (!device) return TPI_INVALID("tp_device_query_numa: device is NULL");
    if (!info) return TPI_INVALID("tp_device_query_numa: info is NULL");
    return tpi_scheduler_describe_node(device->scheduler, index, info);
}

tp_status tp_device_query_worker(const tp_device *device, int worker, tp_worker_info *info) {
    if (!device) return TPI_INVALID("tp_device_query_worker: device is NULL");
    if (!info) return TPI_INVALID("tp_device_query_worker: info is NULL");
    return tpi_scheduler_describe_worker(device->scheduler, worker, info);
}

tp_status tp_event_create(tp_device *device, tp_event **event) {
    if (!event) return TPI_INVALID("tp_event_create: event is NULL");
    *event = NULL;
    if (!device) return TPI_INVALID("tp_event_create: device is NULL");
    return tpi_event_create(device->scheduler, event);
}

tp_status tp_run_kernel(tp_device *device, const tp_kernel *kernel) {
    if (!device) return TPI_INVALID("tp_run_kernel: device is NULL");
    return tpi_scheduler_run_kernel(device->scheduler, kernel);
}

tp_status tp_trace_start(tp_device *device, size_t max_spans, tp_trace **trace) {
    if (!trace) return TPI_INVALID("tp_trace_start: trace is NULL");
    *trace = NULL;
    if (!device) return TPI_INVALID("tp_trace_start: device is NULL");
    return tpi_trace_start(device->scheduler, max_spans, trace);
}
