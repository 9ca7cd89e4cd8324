/* Stand-ins for calls that the library does not define yet. Each fails. */
#include "tilepool.h"

#define PENDING __attribute__((weak))
#pragma GCC diagnostic ignored "-Wunused-parameter"

PENDING tp_value tp_pad(tp_graph *g, tp_value v, const tp_padding *p) { return (tp_value){0}; }
PENDING tp_value tp_correlate(tp_graph *g, tp_value v, tp_value w, const tp_pooling *p) {
    return (tp_value){0};
}
PENDING tp_value tp_reduce(tp_graph *g, tp_value v, tp_reduction r, unsigned a, tp_type t) {
    return (tp_value){0};
}
PENDING tp_value tp_permute(tp_graph *g, tp_value v, const int *o) { return (tp_value){0}; }
PENDING tp_value tp_reshape(tp_graph *g, tp_value v, int r, const int64_t *d) {
    return (tp_value){0};
}
PENDING tp_status tp_halo(const tp_graph *g, tp_value v, tp_value i, tp_halo_info *h) {
    return TP_UNSUPPORTED;
}
