/* Picks the reduction, the target and the method for a pool. */
#include <math.h>

#include "src/kernels/fp_flags.h"
#include "src/kernels/pool/choose.h"
#include "src/kernels/pool/cost.h"

#define ENUMERATOR(name, target) POOL_##name,
typedef enum { TPI_EACH_REDUCTION(ENUMERATOR, ) REDUCTIONS } reduction;

#define DECLARE(name, target) extern const tpi_pool_entry tpi_pool_##name##_##target[];
#define DECLARE_ALL(target, isa, lanes) TPI_EACH_REDUCTION(DECLARE, target)
TPI_EACH_TARGET(DECLARE_ALL)

#define TABLE(name, target) tpi_pool_##name##_##target,
#define TABLES(target, isa, lanes) {TPI_EACH_REDUCTION(TABLE, target)},
static const tpi_pool_entry *const tables[TPI_TARGETS][REDUCTIONS] = {TPI_EACH_TARGET(TABLES)};

/* Up to here a sum of bytes is exact in f32, and f32 tells its quotient from a tie. */
enum { MOST_BYTE_TAPS = 65535 };
/* Up to here it fits 16 bits. */
enum { MOST_PACKED_TAPS = 256 };

static bool needs_wide_sum(const tpi_pool_request *request) {
    const tpi_pool_op *op = request->op;
    return tpi_type_is_integer(request->source) &&
           (request->source == TP_S32 || request->result == TP_S32 ||
            tpi_max(op->window.taps, op->divisor) > MOST_BYTE_TAPS);
}

void tpi_pool_settle_types(tpi_pool_request *request) {
    if (tpi_type_is_f8(request->source)) request->source = TP_F32;
    if (request->result == request->source || request->result == TP_F32) return;
    if (request->op->kind == TP_POOL_MAX) {
        request->result = request->source;
    } else {
        request->result =
            tpi_type_is_integer(request->result) && needs_wide_sum(request) ? TP_S32 : TP_F32;
    }
}

/* Each family of reductions lists its types in one order. `tagged` is the argmax of bytes. */
static reduction of_type(reduction of_f32, tp_type type) {
    static const int places[TPI_TYPES] = {[TP_BF16] = 1, [TP_F16] = 2, [TP_S8] = 3, [TP_U8] = 4};
    return of_f32 + (reduction)places[type];
}

/* A reduction that can do a pool. */
typedef struct {
    reduction kind;
    int64_t items_per_lane;
    double slowness; /* of its work on a tap */
    bool gives_up;
} way;

enum { MOST_WAYS = 2 };

static int list_sums(const tpi_pool_request *request, way ways[MOST_WAYS]) {
    const tp_type type = request->source;
    ways[0] = needs_wide_sum(request) ? (way){POOL_wide_sum_any, 1, 3, false}
                                      : (way){of_type(POOL_sum_f32, type), 1, 1, false};
    if (type == TP_BF16) {
        ways[1] = (way){POOL_packed_sum_pairs_bf16, 2, 1.3, false};
        return tpi_pool_is_plain(request->op, type, request->result) ? 2 : 1;
    }
    ways[1] = (way){type == TP_S8 ? POOL_packed_sum_s8 : POOL_packed_sum_u8, 4, 2.2, false};
    bool packs = tpi_type_bytes(type) == 1 &&
                 tpi_pool_is_plain(request->op, type, request->result) &&
                 request->op->window.taps <= MOST_PACKED_TAPS && !request->op->divisor;
    return packs ? 2 : 1;
}

static int list_ways(const tpi_pool_request *request, way ways[MOST_WAYS]) {
    const tp_type type = request->source;
    if (request->op->kind != TP_POOL_MAX) return list_sums(request, ways);
    int count = 0;
    bool integer = tpi_type_is_integer(type);
    if (request->indices || type == TP_S32) ways[count++] = (way){POOL_rank_any, 1, 3.5, false};
    if (request->indices && type != TP_S32 &&
        (!integer || request->op->window.taps <= MOST_BYTE_TAPS))
        ways[count++] = (way){of_type(POOL_argmax_f32, type), 1, integer ? 1.4 : 1.7, !integer};
    if (request->indices || type == TP_S32) return count;
    ways[count++] = (way){of_type(POOL_max_f32, type), 1, 1, !integer};
    if (type != TP_F32 && tpi_pool_is_plain(request->op, type, request->result)) {
        ways[count++] = (way){of_type(POOL_packed_bf16 - 1, type), integer ? 4 : 2,
                              integer ? 0.9 : 1.15, false};
    }
    return count;
}

/* Of the exact kernels, the one for whole planes if the pool has such windows in NCSP. */
static const tpi_pool_entry *exact_entry(const tpi_pool_entry *fast, tp_layout layout,
                                         tpi_target target) {
    const bool planes = fast->method == TPI_POOL_PLANES && layout == TP_NCSP;
    const tpi_pool_entry *entry = tables[target][POOL_rank_any];
    while (entry->method != (planes ? TPI_POOL_PLANES : TPI_POOL_SEPARABLE)) entry++;
    return entry;
}

static int list_entries(const tpi_pool_request *request, way how, tpi_target target,
                        tpi_pool_kernel *kernels) {
    int64_t items = tpi_target_lanes(target) * how.items_per_lane;
    const bool has_flag = how.gives_up && tpi_invalid_flag_works();
    int count = 0;
    for (const tpi_pool_entry *entry = tables[target][how.kind]; entry->method; entry++) {
        if (entry->flags_nan && !has_flag) continue;
        double cycles = how.slowness * tpi_pool_cycles(entry, request, items);
        if (cycles == INFINITY) continue;
        const tpi_pool_entry *exact =
            how.gives_up ? exact_entry(entry, request->layout, target) : NULL;
        kernels[count++] = (tpi_pool_kernel){target, request->layout, entry, exact, items, cycles};
    }
    return count;
}

/* Across channels, a narrower target may fill its vectors where the widest does not. A line of
 * narrow pixels can fill the widest, unless they come in blocks. */
int tpi_pool_list(const tpi_pool_request *request, tpi_target most,
                  tpi_pool_kernel kernels[TPI_MOST_POOL_KERNELS]) {
    const int64_t lanes = tpi_pixel_lanes(request->layout, request->channels);
    way ways[MOST_WAYS];
    int count = 0;
    for (int i = 0, total = list_ways(request, ways); i < total; i++) {
        tpi_target fitting = request->layout == TP_NCSP
                                 ? most
                                 : tpi_target_fitting(most, lanes / ways[i].items_per_lane);
        count += list_entries(request, ways[i], fitting, kernels + count);
        if (fitting != most && request->layout == TP_NSPC)
            count += list_entries(request, ways[i], most, kernels + count);
    }
    return count;
}

tpi_pool_kernel tpi_pool_choose(const tpi_pool_request *request, tpi_target most) {
    tpi_pool_kernel kernels[TPI_MOST_POOL_KERNELS], best = {.cycles = INFINITY};
    for (int i = 0, count = tpi_pool_list(request, most, kernels); i < count; i++) {
        if (kernels[i].cycles < best.cycles) best = kernels[i];
    }
    return best;
}

const char *tpi_pool_kernel_name(const tpi_pool_kernel *kernel) {
    static const char *const names[][2] = {
        [TPI_POOL_DIRECT] = {NULL, "direct along width"},
        [TPI_POOL_FOLDS] = {"folds across channels", NULL},
        [TPI_POOL_ROLLING] = {"rolling across channels", "rolling along width"},
        [TPI_POOL_SCANS] = {"scans across channels", NULL},
        [TPI_POOL_F64_SUMS] = {"f64 sums across channels", "f64 sums along width"},
        [TPI_POOL_PLANES] = {"whole planes across channels", "whole planes along width"},
        [TPI_POOL_SEPARABLE] = {"separable across channels", "separable along width"}};
    return names[kernel->fast->method][kernel->layout == TP_NCSP];
}
