#include "src/plan/words.h"

#include <inttypes.h>
#include <stdarg.h>

#include "src/base/status.h"
#include "src/kernels/map/map.h"
#include "src/plan/boxes.h"
#include "src/plan/step.h"
#include "src/plan/tile.h"

void tpi_put(tpi_writer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tpi_text_vput(&out->text, format, arguments);
    va_end(arguments);
}

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

/* A name must not end its label or its line, nor be taken for an escape or an entity. */
static void put_given_name(tpi_writer *out, int number) {
    const char *name = tpi_name_of(&out->plan->names, number);
    if (!name) return;
    tpi_put(out, " (");
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at < ' ' || *at == 0x7f) {
            tpi_put(out, "%sx%02x", out->quoted ? "\\\\" : "\\", *at);
        } else if (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe) {
            /* XML has no U+FFFE or U+FFFF, so a picture with one would not open. */
            at += 2;
            tpi_put(out, "%sufff%c", out->quoted ? "\\\\" : "\\", *at == 0xbe ? 'e' : 'f');
        } else if (out->quoted && *at == '&') {
            tpi_put(out, "&amp;");
        } else {
            tpi_put(out, "%s%c", out->quoted && (*at == '"' || *at == '\\') ? "\\" : "", *at);
        }
    }
    tpi_put(out, ")");
}

void tpi_put_number(tpi_writer *out, int number) {
    tpi_put(out, "%%%d", number);
    put_given_name(out, number);
}

void tpi_put_value(tpi_writer *out, int n) {
    const tpi_node *nodes = out->plan->nodes.at, *node = &nodes[n];
    if (node->kind == TPI_NODE_CONSTANT) {
        tpi_put(out, "%g", node->constant);
        return;
    }
    tpi_put(out, "%%%d", node->number);
    for (; node->operands[0] != TPI_NONE && nodes[node->operands[0]].number == node->number;
         node = &nodes[node->operands[0]]) {
        tpi_put(out, "'");
    }
    put_given_name(out, node->number);
}

void tpi_put_tensor(tpi_writer *out, const tpi_tensor *tensor) {
    tpi_put(out, "%s %s %s", tp_type_name(tensor->type),
            tpi_format_dims(tensor->rank, tensor->dims).text, tp_layout_name(tensor->layout));
}

void tpi_put_slot(tpi_writer *out, const tpi_slot *slot) {
    tpi_tensor shown = slot->tensor;
    shown.layout = slot->home.tensor.layout;
    if (slot->sink && out->plan->nodes.at[slot->node].kind == TPI_NODE_CONCAT) {
        tpi_put(out, "the part");
    } else {
        tpi_put_value(out, slot->node);
    }
    tpi_put(out, ": ");
    tpi_put_tensor(out, &shown);
}

static void put_window(tpi_writer *out, const tpi_window *window, int rank) {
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
    if (adaptive) tpi_put(out, " adaptive, up to");
    for (size_t f = 0; f < (adaptive ? 1 : TPI_COUNT(names)); f++) {
        if (fields[f][0] == unsaid[f] && fields[f][1] == unsaid[f] && fields[f][2] == unsaid[f])
            continue;
        tpi_put(out, " %s ", names[f]);
        for (int i = TP_MAX_RANK - rank; i < TPI_SPATIAL; i++) {
            tpi_put(out, "%" PRId64 "%s", fields[f][i], i + 1 < TPI_SPATIAL ? "x" : "");
        }
    }
}

static void put_epilogue(tpi_writer *out, const tpi_stage *stage, const tpi_step *step) {
    const tpi_epilogue *epilogue = &step->node->pool.epilogue;
    tpi_put(out, "%sfused in registers:", out->new_line);
    const float constants[] = {
        [TPI_POOL_SCALE] = epilogue->scale, [TPI_POOL_BIAS] = epilogue->bias};
    for (int i = TPI_POOL_SCALE; i <= TPI_POOL_BIAS; i++) {
        const char *verb = i == TPI_POOL_SCALE ? "mul" : "add";
        if (step->operands[i] != TPI_NONE) {
            tpi_put(out, " %s ", verb);
            tpi_put_value(out, stage->slots[step->operands[i]].node);
        } else if (constants[i] != (i == TPI_POOL_SCALE ? 1.0F : 0.0F)) {
            tpi_put(out, " %s %g", verb, constants[i]);
        }
    }
    if (epilogue->low == 0 && epilogue->high > FLT_MAX) {
        tpi_put(out, " relu");
    } else if (epilogue->low >= -FLT_MAX || epilogue->high <= FLT_MAX) {
        tpi_put(out, " clip [%g, %g]", epilogue->low, epilogue->high);
    }
}

static void put_op(tpi_writer *out, const tpi_stage *stage, const tpi_step *step) {
    static const char *const pools[] = {"max", "avg_include_pad", "avg_exclude_pad"};
    static const char *const others[] = {[TPI_NODE_OUTPUT] = "copy",
                                         [TPI_NODE_FLAT_INDICES] = "flatten indices",
                                         [TPI_NODE_UNPOOL] = "unpool",
                                         [TPI_NODE_SLICE] = "copy a slice",
                                         [TPI_NODE_CONCAT] = "copy into a concat",
                                         [TPI_NODE_SUM] = "sum",
                                         [TPI_NODE_PICK] = "pick",
                                         [TPI_NODE_LP] = "repair lp pool",
                                         [TPI_NODE_LP_GRADIENT] = "repair lp gradient"};
    const tpi_node *node = step->node;
    switch (node->kind) {
    case TPI_NODE_MAP: tpi_put(out, "%s", tpi_map_name(&node->map)); break;
    case TPI_NODE_CHAIN:
        for (int l = 0; l < node->chain.count; l++)
            tpi_put(out, "%s%s", l ? ", " : "chain [", tpi_map_name(&node->chain.links[l].op));
        tpi_put(out, "]");
        break;
    case TPI_NODE_POOL: tpi_put(out, "%s pool", pools[node->pool.kind]); break;
    case TPI_NODE_BACKWARD: tpi_put(out, "%s pool backward", pools[node->pool.kind]); break;
    case TPI_NODE_REORDER:
        tpi_put(out, "convert layout %s -> %s",
                tp_layout_name(stage->slots[step->operands[0]].tensor.layout),
                tp_layout_name(stage->slots[step->result].home.tensor.layout));
        break;
    default: tpi_put(out, "%s", others[node->kind]);
    }
}

static const char *reason_to_move(const tp_plan *plan, const tpi_stage *stage,
                                  const tpi_step *step) {
    static const char *const purposes[] = {
        [TPI_FOR_SPEED] = "the kernels that follow save more in that layout than this costs",
        [TPI_FOR_POLICY] = "the layout policy asks for it",
        [TPI_FOR_GAPS] = "the view's innermost axis has gaps",
        [TPI_FOR_OPERANDS] = "the other operands have that layout",
        [TPI_FOR_OUTPUT] = "the output or concat that takes it has that layout"};
    const tpi_node_kind kind = step->node->kind;
    if (kind == TPI_NODE_REORDER) return purposes[step->node->purpose];
    if (kind != TPI_NODE_OUTPUT && kind != TPI_NODE_CONCAT && kind != TPI_NODE_SLICE) return NULL;
    if (kind != TPI_NODE_OUTPUT && !tpi_plan_runs(plan, TP_PASS_VIEWS)) return "views are skipped";
    const tpi_slot *source = &stage->slots[step->operands[0]];
    if (kind == TPI_NODE_SLICE) {
        return tpi_slot_is_made(source)
                   ? "this stage makes the value"
                   : "it starts within a block, or leaves gaps in the innermost axis";
    }
    if (tpi_step_converts(stage, step)) return "the layouts differ";
    const tpi_node *maker = &plan->nodes.at[source->node];
    if (tpi_node_is_given(maker) || maker->attached || plan->values[source->node].is_part)
        return "the value lies elsewhere already";
    return "its place has gaps in the innermost axis, or shares a block";
}

void tpi_put_step(tpi_writer *out, const tpi_stage *stage, const tpi_step *step) {
    const tpi_node *node = step->node;
    put_op(out, stage, step);
    int operands = node->kind == TPI_NODE_POOL ? 1 : TPI_OPERANDS;
    for (int i = 0; i < operands && step->operands[i] != TPI_NONE; i++) {
        tpi_put(out, "%s", i ? ", " : " of ");
        tpi_put_value(out, stage->slots[step->operands[i]].node);
    }
    if (node->kind == TPI_NODE_POOL || node->kind == TPI_NODE_BACKWARD) {
        tpi_put(out, ",");
        put_window(out, &node->pool.window, node->tensor.rank);
    }
    tpi_kernel_label label = tpi_step_label(step);
    tpi_put(out, "%skernel: %s %s", out->new_line, tpi_target_name(label.target), label.method);
    if (node->kind == TPI_NODE_POOL && node->pool.epilogue.active) put_epilogue(out, stage, step);
    const char *reason = reason_to_move(out->plan, stage, step);
    if (reason) tpi_put(out, "%sbecause %s", out->new_line, reason);
}

void tpi_put_stage_heading(tpi_writer *out, int number) {
    const tpi_stage *stage = &out->plan->stages[number];
    const int rank = stage->slots[0].tensor.rank;
    const int64_t tiles = tpi_tile_count(&stage->tiling);
    tpi_put(out,
            "stage %d: %" PRId64 " tile%s, grid %s over %s, %" PRId64
            " bytes a tile, scratch %" PRId64 " bytes%sreads %.0f bytes, writes %.0f bytes",
            number, tiles, plural(tiles), tpi_format_dims(rank, stage->tiling.parts).text,
            tpi_format_dims(rank, stage->tiling.dims).text, stage->tile_bytes, stage->scratch_bytes,
            out->new_line, tpi_stage_traffic(stage, false), tpi_stage_traffic(stage, true));
    if (number > 0 && stage[-1].level == stage->level)
        tpi_put(out, "%sruns beside stage %d: one grid for both would save nothing", out->new_line,
                number - 1);
}

void tpi_put_stage_name(const void *stage, void *memory, tpi_text *name) {
    const tpi_stage *named = stage;
    tpi_writer out = {.text = *name, .plan = ((const tpi_memory *)memory)->plan};
    tpi_put(&out, "stage %d", (int)(named - out.plan->stages));
    for (const tpi_slot *slot = named->slots; slot != named->slots + named->slot_count; slot++) {
        if (!slot->sink) continue;
        tpi_put(&out, " ");
        tpi_put_value(&out, slot->node);
    }
    for (int s = 0; s < named->step_count; s++) {
        tpi_put(&out, s ? ", " : ": ");
        put_op(&out, named, &named->steps[s]);
    }
    *name = out.text;
}

void tpi_put_plan_heading(tpi_writer *out) {
    static const char *const policies[] = {"auto", "blocked8", "blocked16", "as given"};
    const tp_plan *plan = out->plan;
    const int threads = plan->device->info.threads;
    tp_plan_info info;
    (void)tp_plan_query(plan, &info);
    tpi_put(out, "plan: %d stage%s, isa %s, %d thread%s, layout policy %s%s%s", plan->stage_count,
            plural(plan->stage_count), tp_isa_name(info.isa), threads, plural(threads),
            policies[plan->options.layout_policy], plan->options.no_fusion ? ", no fusion" : "",
            out->new_line);
    tpi_put(out,
            "memory: scratch %zu bytes a worker, arena %zu bytes a run, %" PRIu64 " bytes moved",
            info.scratch_bytes, info.arena_bytes, info.bytes_moved);
}

const char *tpi_boundary_reason(const tp_plan *plan, int node) {
    static const char *const reasons[] = {
        [TPI_AS_ASKED] = "fusion is off",
        [TPI_WHOLE_CONCAT] = "a concat is whole only once all of its parts are written",
        [TPI_ACROSS_IMAGES] = "its reader takes other images than its own",
        [TPI_STAGE_IS_FULL] = "the stage has as many nodes as one may",
        [TPI_COSTS_MORE] = "in one stage, halos or tiles too large for the cache would cost more",
        [TPI_MUST_WAIT] = "its reader also needs a value that comes later"};
    return reasons[plan->values[node].boundary];
}
