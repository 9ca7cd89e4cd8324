#include "src/plan/device.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/sched/topology.h"

_Static_assert(offsetof(tp_device, scheduler) == 0, "tpi_scheduler_of reads the first member");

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

/* Leaves `is_on` as it is if the variable is unset or empty. */
static tp_status switch_from_environment(const char *name, bool *is_on) {
    const char *value = getenv(name); // NOLINT(concurrency-mt-unsafe): only read
    if (!value || !*value) return TP_OK;
    *is_on = strcmp(value, "1") == 0;
    if (*is_on || strcmp(value, "0") == 0) return TP_OK;
    return TPI_INVALID("%s is \"%.40s\"; it must be 0 or 1", name, value);
}

static void lock_code(void *device) { tpi_scheduler_lock_client(tpi_scheduler_of(device)); }
static void unlock_code(void *device) { tpi_scheduler_unlock_client(tpi_scheduler_of(device)); }

static tpi_cpu describe_cpu(const tpi_topology *topology) {
    const tpi_cache_level l2 = tpi_topology_cache(topology, 2);
    const size_t l3_bytes = tpi_topology_cache(topology, 3).total_bytes;
    const tpi_caches measured = {.l2_bytes_per_thread = l2.bytes_per_thread,
                                 .last_level_bytes = l3_bytes ? l3_bytes : l2.total_bytes};
    tpi_cpu cpu = tpi_cpu_detect();
    cpu.caches = tpi_caches_or_typical(measured);
    return cpu;
}

tp_status tp_device_create(const tp_device_options *options, tp_device **device) {
    static const tp_device_options defaults;
    if (!device) return TPI_INVALID("tp_device_create: device is NULL");
    *device = NULL;
    if (!options) options = &defaults;
    tp_isa cap;
    bool generates = true, names_code = false;
    TPI_TRY(cap_from_environment(&cap));
    TPI_TRY(switch_from_environment("TILEPOOL_JIT", &generates));
    TPI_TRY(switch_from_environment("TILEPOOL_PERF_MAP", &names_code));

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
    const tpi_topology *topology = tpi_scheduler_topology(made->scheduler);
    tpi_topology_describe(topology, &made->info);
    made->cpu = describe_cpu(topology);
    if (generates)
        status = tpi_code_cache_create((tpi_code_lock){lock_code, unlock_code, made}, names_code,
                                       &made->code_cache);
    if (status == TP_OK) {
        *device = made;
    } else {
        tp_device_destroy(made);
    }
    return status;
}

void tp_device_destroy(tp_device *device) {
    if (!device || --device->refcount > 0) return;
    if (device->code_cache) tpi_code_cache_destroy(device->code_cache);
    tpi_scheduler_release(device->scheduler);
    tpi_free(device);
}

tp_status tp_device_query(const tp_device *device, tp_device_info *info) {
    if (!device) return TPI_INVALID("tp_device_query: device is NULL");
    if (!info) return TPI_INVALID("tp_device_query: info is NULL");
    *info = device->info;
    return TP_OK;
}
