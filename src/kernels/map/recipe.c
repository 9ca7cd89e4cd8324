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
    recipe->compute = compute_kernel(tables, op, exact);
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

const tpi_binary_table *tpi_binary_kernels(tpi_target target) { return all_tables[target].binary; }
