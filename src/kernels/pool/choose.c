/* Picks the reduction, the target and the method for a pool. */
#include <math.h>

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

static bool needs_wide_sum(const tpi_pool_request *request) {
    const tpi_pool_op *op = request->op;
    return tpi_type_is_integer(request->source) &&
           (request->source == TP_S32 || request->result == TP_S32 ||
            tpi_max(op->window.taps, op->divisor) > MOST_BYTE_TAPS);
}

void tpi_pool_settle_types(tpi_pool_request *request) {
    if (tpi_type_is_f8(request->source)) request->source = TP_F32;
    if (request->result == request->source || request->result == TP_F32) return;
    if (request->op->epilogue.active) {
        request->result = TP_F32;
    } else if (request->op->kind == TP_POOL_MAX) {
        request->result = request->source;
    } else {
        request->result =
            tpi_type_is_integer(request->result) && needs_wide_sum(request) ? TP_S32 : TP_F32;
    }
}

/* Each family of reductions lists its types in one order. */
static reduction of_type(reduction first, tp_type type) {
    return first + (type == TP_F32    ? 0
                    : type == TP_BF16 ? 1
                    : type == TP_F16  ? 2
                    : type == TP_S8   ? 3
                                      : 4);
}

/* Replaces *best if the reduction has a faster entry. `slowness` weighs its work on a tap. */
static void consider(const tpi_pool_request *request, reduction kind, tpi_target target,
                     int64_t items_per_lane, double slowness, tpi_pool_kernel *best) {
    int64_t items = tpi_target_lanes(target) * items_per_lane;
    for (const tpi_pool_entry *entry = tables[target][kind]; entry->method; entry++) {
        double cycles = slowness * tpi_pool_cycles(entry, request, items);
        if (cycles < best->cycles) {
            *best = (tpi_pool_kernel){target, entry, NULL, request->layout, items, cycles};
        }
    }
}

/* Across channels, a narrower target may fill its vectors where the widest does not. Narrow pixels
 * that go along the width can use the widest, unless they come in blocks. */
static void consider_targets(const tpi_pool_request *request, reduction kind, tpi_target most,
                             int64_t items_per_lane, double slowness, tpi_pool_kernel *best) {
    int64_t lanes = tpi_pixel_lanes(request->layout, request->channels);
    tpi_target fitting =
        request->layout == TP_NCSP ? most : tpi_target_fitting(most, lanes / items_per_lane);
    consider(request, kind, fitting, items_per_lane, slowness, best);
    if (fitting != most && request->layout == TP_NSPC)
        consider(request, kind, most, items_per_lane, slowness, best);
}

static tpi_pool_kernel choose_max(const tpi_pool_request *request, tpi_target most) {
    const tp_type type = request->source;
    tpi_pool_kernel best = {.cycles = INFINITY}, exact = best;
    if (request->indices || type == TP_S32)
        consider_targets(request, POOL_rank_any, most, 1, 3.5, &best);
    if (type == TP_S32 || (request->indices && tpi_type_is_integer(type))) return best;
    const tpi_pool_entry *rank = best.fast;
    consider_targets(request, of_type(request->indices ? POOL_argmax_f32 : POOL_max_f32, type),
                     most, 1, request->indices ? 1.7 : 1, &best);
    if (!request->indices && type != TP_F32 &&
        tpi_pool_is_plain(request->op, type, request->result)) {
        consider_targets(request, of_type(POOL_packed_bf16 - 1, type), most,
                         4 / tpi_type_bytes(type), 0.99, &best);
    }
    if (best.fast == rank) return best;
    consider(request, POOL_rank_any, best.target, 1, 1, &exact);
    best.exact = exact.fast;
    return best;
}

tpi_pool_kernel tpi_pool_choose(const tpi_pool_request *request, tpi_target most) {
    if (request->op->kind == TP_POOL_MAX) return choose_max(request, most);
    tpi_pool_kernel best = {.cycles = INFINITY};
    bool wide = needs_wide_sum(request);
    consider_targets(request, wide ? POOL_wide_sum_any : of_type(POOL_sum_f32, request->source),
                     most, 1, wide ? 3 : 1, &best);
    return best;
}

const char *tpi_pool_kernel_name(const tpi_pool_kernel *kernel) {
    static const char *const names[][2] = {
        [TPI_POOL_DIRECT] = {"direct across channels", "direct along width"},
        [TPI_POOL_ROLLING] = {"rolling across channels", "rolling along width"},
        [TPI_POOL_PLANES] = {NULL, "whole planes along width"},
        [TPI_POOL_SEPARABLE] = {"separable across channels", "separable along width"}};
    return names[kernel->fast->method][kernel->layout == TP_NCSP];
}
