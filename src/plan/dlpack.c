/* Bindings of DLPack's tensors. */
#include "src/base/dlpack.h"
#include "src/base/status.h"
#include "src/plan/query.h"

static tp_status check_match(const tpi_tensor *given, const tpi_tensor *expected) {
    if (given->type != expected->type || !tpi_same_dims(given, expected)) {
        return TPI_INVALID("it is %s %s, but the plan expects %s %s", tp_type_name(given->type),
                           tpi_format_dims(given->rank, given->dims).text,
                           tp_type_name(expected->type),
                           tpi_format_dims(expected->rank, expected->dims).text);
    }
    if (tpi_same_places(given, expected)) return TP_OK;
    return TPI_INVALID("its strides (%s) are not those that the plan expects (%s)",
                       tp_layout_name(given->layout), tp_layout_name(expected->layout));
}

static tp_status bind_port(const tp_plan *plan, tp_value value, const void *dl_tensor,
                           tp_binding *binding) {
    if (!plan) return TPI_INVALID("plan is NULL");
    if (!binding) return TPI_INVALID("binding is NULL");
    const int port = tpi_plan_port(plan, value);
    if (port == TPI_NONE) return TPI_INVALID("value is no input or output of the plan's graph");
    const tpi_tensor *expected = &plan->ports[port].tensor;
    tpi_tensor given;
    void *data;
    TPI_TRY(tpi_dlpack_import(dl_tensor, expected->rank, &given, &data));
    TPI_TRY(check_match(&given, expected));
    *binding = (tp_binding){.value = value, .data = data, .bytes = (size_t)tpi_tensor_span(&given)};
    return TP_OK;
}

tp_status tp_dlpack_bind(const tp_plan *plan, tp_value value, const void *dl_tensor,
                         tp_binding *binding) {
    const tp_status status = bind_port(plan, value, dl_tensor, binding);
    if (status != TP_OK) tpi_prefix_error("%s", __func__);
    return status;
}
