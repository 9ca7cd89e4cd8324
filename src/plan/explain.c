/* A plan as text. Values are named as the caller's nodes are numbered: %2, and %2' or %2'' for the
 * other forms that the compiler gave one. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "src/base/status.h"
#include "src/kernels/map/map.h"
#include "src/plan/step.h"
#include "src/plan/tile.h"

typedef struct {
    char *text;
    size_t capacity, length;
    const tp_plan *plan;
} writer;

__attribute__((format(printf, 2, 3))) static void put(writer *out, const char *format, ...) {
    size_t room = out->length < out->capacity ? out->capacity - out->length : 0;
    va_list arguments;
    va_start(arguments, format);
    out->length +=
        (size_t)vsnprintf(room ? out->text + out->length : NULL, room, format, arguments);
    va_end(arguments);
}

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static void put_name(writer *out, const tpi_stage *stage, int slot) {
    const tpi_node *nodes = out->plan->nodes.at, *node = &nodes[stage->slots[slot].node];
    put(out, "%%%d", node->number);
    for (; node->operands[0] != TPI_NONE && nodes[node->operands[0]].number == node->number;
         node = &nodes[node->operands[0]]) {
        put(out, "'");
    }
}

static void put_tensor(writer *out, const tpi_tensor *tensor) {
    put(out, "%s %s %s", tp_type_name(tensor->type),
        tpi_format_dims(tensor->rank, tensor->dims).text, tp_layout_name(tensor->layout));
}

static void put_result(writer *out, const tpi_stage *stage, int result) {
    const tpi_slot *slot = &stage->slots[result];
    put(out, "      ");
    put_name(out, stage, result);
    put(out, ": ");
    put_tensor(out, &slot->tensor);
    if (slot->storage == TPI_IN_PORT) {
        put(out, ", in output %%%d\n", out->plan->ports[slot->offset].number);
    } else {
        put(out, ", in %s\n", slot->storage == TPI_IN_ARENA ? "the arena" : "scratch");
    }
}

static void put_window(writer *out, const tpi_window *window, int rank) {
    int64_t fields[5][TPI_SPATIAL];
    static const char *const names[] = {"kernel", "stride", "dilation", "pad_begin", "pad_end"};
    static const int64_t unsaid[] = {0, 1, 1, 0, 0};
    bool adaptive = false;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        const int64_t values[] = {axis->kernel, axis->stride, axis->dilation, axis->pad_begin,
                                  axis->pad_end};
        for (size_t f = 0; f < TPI_COUNT(names); f++) fields[f][i] = values[f];
        adaptive |= axis->adaptive;
    }
    if (adaptive) put(out, " adaptive, up to");
    for (size_t f = 0; f < (adaptive ? 1 : TPI_COUNT(names)); f++) {
        if (fields[f][0] == unsaid[f] && fields[f][1] == unsaid[f] && fields[f][2] == unsaid[f])
            continue;
        put(out, " %s ", names[f]);
        for (int i = TP_MAX_RANK - rank; i < TPI_SPATIAL; i++) {
            put(out, "%" PRId64 "%s", fields[f][i], i + 1 < TPI_SPATIAL ? "x" : "");
        }
    }
}

static void put_epilogue(writer *out, const tpi_stage *stage, const tpi_step *step) {
    const tpi_epilogue *epilogue = &step->node->pool.epilogue;
    put(out, "      fused in registers:");
    const float constants[] = {
        [TPI_POOL_SCALE] = epilogue->scale, [TPI_POOL_BIAS] = epilogue->bias};
    for (int i = TPI_POOL_SCALE; i <= TPI_POOL_BIAS; i++) {
        const char *verb = i == TPI_POOL_SCALE ? "mul" : "add";
        if (step->operands[i] != TPI_NONE) {
            put(out, " %s ", verb);
            put_name(out, stage, step->operands[i]);
        } else if (constants[i] != (i == TPI_POOL_SCALE ? 1.0F : 0.0F)) {
            put(out, " %s %g", verb, constants[i]);
        }
    }
    if (epilogue->low == 0 && epilogue->high > FLT_MAX) {
        put(out, " relu");
    } else if (epilogue->low >= -FLT_MAX || epilogue->high <= FLT_MAX) {
        put(out, " clip [%g, %g]", epilogue->low, epilogue->high);
    }
    put(out, "\n");
}

static void put_op(writer *out, const tpi_stage *stage, const tpi_step *step) {
    static const char *const pools[] = {"max", "avg_include_pad", "avg_exclude_pad"};
    const tpi_node *node = step->node;
    switch (node->kind) {
    case TPI_NODE_MAP: put(out, "%s", tpi_map_name(&node->map)); break;
    case TPI_NODE_POOL: put(out, "%s pool", pools[node->pool.kind]); break;
    case TPI_NODE_BACKWARD: put(out, "%s pool backward", pools[node->pool.kind]); break;
    case TPI_NODE_UNPOOL: put(out, "unpool"); break;
    case TPI_NODE_FLAT_INDICES: put(out, "flatten indices"); break;
    default:
        put(out, "convert layout %s -> %s",
            tp_layout_name(stage->slots[step->operands[0]].tensor.layout),
            tp_layout_name(stage->slots[step->result].tensor.layout));
    }
}

static void put_step(writer *out, const tpi_stage *stage, const tpi_step *step) {
    const tpi_node *node = step->node;
    put(out, "  ");
    put_op(out, stage, step);
    int operands = node->kind == TPI_NODE_POOL ? 1 : TPI_OPERANDS;
    for (int i = 0; i < operands && step->operands[i] != TPI_NONE; i++) {
        put(out, "%s", i ? ", " : " of ");
        put_name(out, stage, step->operands[i]);
    }
    if (node->kind == TPI_NODE_POOL || node->kind == TPI_NODE_BACKWARD) {
        put(out, ",");
        put_window(out, &node->pool.window, node->tensor.rank);
    }
    tpi_kernel_label label = tpi_step_label(step);
    put(out, "\n      kernel: %s %s\n", tpi_target_name(label.target), label.method);
    if (node->kind == TPI_NODE_POOL && node->pool.epilogue.active) put_epilogue(out, stage, step);
    put_result(out, stage, step->result);
    if (step->indices != TPI_NONE) put_result(out, stage, step->indices);
}

static void put_stage(writer *out, int number) {
    const tpi_stage *stage = &out->plan->stages[number];
    int rank = stage->slots[0].tensor.rank;
    int64_t tiles = tpi_tile_count(&stage->tiling);
    put(out,
        "stage %d: %" PRId64 " tile%s, grid %s over %s, %" PRId64 " bytes a tile, scratch %" PRId64
        " bytes\n",
        number, tiles, plural(tiles), tpi_format_dims(rank, stage->tiling.parts).text,
        tpi_format_dims(rank, stage->tiling.dims).text, stage->tile_bytes, stage->scratch_bytes);
    for (int s = 0; s < stage->step_count; s++) put_step(out, stage, &stage->steps[s]);
}

static void put_plan(writer *out) {
    static const char *const policies[] = {"auto", "blocked8", "blocked16", "as given"};
    const tp_plan *plan = out->plan;
    int threads = plan->device->info.threads;
    put(out, "plan: %d stage%s, isa %s, %d thread%s, layout policy %s%s\n", plan->stage_count,
        plural(plan->stage_count), tp_isa_name(tpi_target_isa(plan->target)), threads,
        plural(threads), policies[plan->options.layout_policy],
        plan->options.no_fusion ? ", no fusion" : "");
    put(out, "memory: scratch %" PRId64 " bytes a worker, arena %" PRId64 " bytes a run\n",
        plan->scratch_bytes, plan->arena_bytes);
    for (const tpi_port *port = plan->ports; port != plan->ports + plan->port_count; port++) {
        put(out, "%s %%%d: ", port->output ? "output" : "input", port->number);
        put_tensor(out, &port->tensor);
        put(out, "\n");
    }
    for (int s = 0; s < plan->stage_count; s++) put_stage(out, s);
}

tp_status tp_plan_explain(const tp_plan *plan, tp_explain_format format, char *text,
                          size_t capacity, size_t *length) {
    if (!plan) return TPI_INVALID("tp_plan_explain: plan is NULL");
    if (format != TP_EXPLAIN_TEXT) {
        return TPI_INVALID("tp_plan_explain: format %d is not a tp_explain_format", (int)format);
    }
    if (!text && capacity)
        return TPI_INVALID("tp_plan_explain: text is NULL, but capacity is not 0");
    writer out = {.capacity = capacity, .plan = plan};
    out.text = text;
    put_plan(&out);
    if (length) *length = out.length;
    return TP_OK;
}
