#include "src/kernels/map/recipe.h"

#include "src/kernels/map/map.h"

typedef struct {
    const tpi_eltwise_table *eltwise;
    const tpi_binary_table *binary;
    const tpi_convert_table *convert;
} target_tables;

#define DECLARE(name, isa, lanes)                                                                  \
    extern const tpi_eltwise_table tpi_eltwise_table_##name;                                       \
    extern const tpi_binary_table tpi_binary_table_##name;                                         \
    extern const tpi_convert_table tpi_convert_table_##name;
#define ADDRESSES(name, isa, lanes)                                                                \
    {&tpi_eltwise_table_##name, &tpi_binary_table_##name, &tpi_convert_table_##name},
TPI_EACH_TARGET(DECLARE)
static const target_tables all_tables[] = {TPI_EACH_TARGET(ADDRESSES)};

static tpi_run_kernel compute_kernel(const target_tables *tables, const tpi_map_op *op, bool s32) {
    switch (op->kind) {
    case TPI_MAP_ELTWISE:
        return (s32 ? tables->eltwise->eltwise_s32 : tables->eltwise->eltwise)[op->eltwise];
    case TPI_MAP_BINARY:
        return (s32 ? tables->binary->binary_s32 : tables->binary->binary)[op->binary - TP_ADD];
    case TPI_MAP_SELECT: return tables->binary->select;
    case TPI_MAP_LP_POWER: return tables->eltwise->lp_power;
    case TPI_MAP_LP_ROOT: return tables->eltwise->lp_root;
    case TPI_MAP_CONVERT:
    case TPI_MAP_REKEY: break;
    }
    return NULL;
}

void tpi_recipe_for_op(tpi_target target, const tpi_map_op *op, const tpi_view *const *views,
                       tpi_recipe *recipe) {
    const target_tables *tables = &all_tables[target];
    int operands = tpi_map_operands(op);
    int last_value = operands < 2 ? 1 : 2; /* a condition is only compared with zero */
    tp_type type = views[0]->tensor.type, first = views[1]->tensor.type;
    bool exact = type == TP_S32 && first == TP_S32 && views[last_value]->tensor.type == TP_S32 &&
                 compute_kernel(tables, op, true);
    recipe->views = 1 + operands;
    recipe->count = 1;
    recipe->steps[0] =
        (tpi_recipe_step){op, compute_kernel(tables, op, exact), .sources = {0, 1, 2}};
    recipe->convert[0] = exact ? NULL : tables->convert->from_f32[type];
    for (int view = 1; view <= operands; view++) {
        recipe->convert[view] =
            exact && view <= last_value ? NULL : tables->convert->to_f32[views[view]->tensor.type];
    }
    if (op->kind == TPI_MAP_CONVERT && first == TP_S32 && type == TP_BF16) {
        recipe->convert[1] = tables->convert->s32_to_odd_f32;
    }
    if (op->kind == TPI_MAP_REKEY) {
        recipe->convert[0] = NULL;
        recipe->convert[1] =
            type == TP_S8 ? tables->convert->to_keys[first] : tables->convert->from_keys[type];
    }
}

/* Frees the buffers of the links that it reads, and takes one of those if it can: a conversion to
 * f32 leaves the values where they are. */
static uint8_t take_spare(const tpi_recipe *recipe, const tpi_link *link, unsigned *taken) {
    int spare = __builtin_ctz(~*taken);
    for (int i = 0; i < tpi_map_operands(&link->op); i++) {
        if (link->sources[i] < TPI_CHAIN_OPERANDS) continue;
        spare = recipe->steps[link->sources[i] - TPI_CHAIN_OPERANDS].spare;
        *taken &= ~(1U << spare);
    }
    *taken |= 1U << spare;
    return (uint8_t)spare;
}

static bool is_binary(const tpi_link *link, tp_binary_op op) {
    return link->op.kind == TPI_MAP_BINARY && link->op.binary == op;
}

/* Whether link l is the first operand of the next, and that alone, with no rounding between. */
static bool feeds_next(const tpi_chain *chain, int l) {
    if (l < 0 || chain->links[l].type != TP_F32) return false;
    const tpi_link *next = &chain->links[l + 1];
    return next->sources[0] == TPI_CHAIN_OPERANDS + l &&
           (next->op.kind == TPI_MAP_ELTWISE || next->sources[1] != next->sources[0]);
}

/* Lets link `last` do the work of the one or two before it, which then only pass on their operand.
 */
static void join_steps(const tpi_binary_table *kernels, const tpi_chain *chain, int last,
                       tpi_recipe_step *steps) {
    const tpi_link *links = chain->links;
    if (!feeds_next(chain, last - 1)) return;
    const bool rounds = links[last - 1].op.kind == TPI_MAP_ELTWISE &&
                        links[last - 1].op.eltwise == TP_ROUND && feeds_next(chain, last - 2);
    const int first = last - 1 - rounds;
    tpi_run_kernel joined = NULL;
    if (is_binary(&links[last], TP_ADD) && is_binary(&links[first], rounds ? TP_DIV : TP_MUL))
        joined = rounds ? kernels->div_round_add : kernels->mul_add;
    if (is_binary(&links[last], TP_MUL) && is_binary(&links[last - 1], TP_SUB))
        joined = kernels->sub_mul;
    if (!joined) return;
    const bool taken = steps[first].compute != kernels->binary[links[first].op.binary - TP_ADD];
    if (taken || links[first].sources[1] >= TPI_CHAIN_OPERANDS) return;
    for (int l = first; l < last; l++) steps[l].compute = NULL;
    steps[last].compute = joined;
    steps[last].sources[2] = links[last].sources[1];
    steps[last].sources[1] = links[first].sources[1];
}

void tpi_recipe_for_chain(tpi_target target, const tpi_chain *chain, const tpi_view *const *views,
                          tpi_recipe *recipe) {
    const target_tables *tables = &all_tables[target];
    const tpi_convert_table *convert = tables->convert;
    recipe->views = 1 + chain->operands;
    recipe->count = chain->count;
    recipe->convert[0] = convert->from_f32[views[0]->tensor.type];
    for (int view = 1; view < recipe->views; view++)
        recipe->convert[view] = convert->to_f32[views[view]->tensor.type];
    unsigned taken = 0;
    for (int l = 0; l < chain->count; l++) {
        const tpi_link *link = &chain->links[l];
        recipe->steps[l] = (tpi_recipe_step){&link->op,
                                             compute_kernel(tables, &link->op, false),
                                             convert->from_f32[link->type],
                                             convert->to_f32[link->type],
                                             {link->sources[0], link->sources[1], link->sources[2]},
                                             take_spare(recipe, link, &taken)};
        join_steps(tables->binary, chain, l, recipe->steps);
    }
}

const tpi_binary_table *tpi_binary_kernels(tpi_target target) { return all_tables[target].binary; }
