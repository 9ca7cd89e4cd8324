#include "tools/benchmark/sides.h"

#include "tools/benchmark/onednn_runner.h"

enum { LAYOUTS = TP_BLOCKED16 - TP_NCSP + 1 };

static runner *open_tilepool(const tilepool_setup *setup, const problem *job, const operands *data,
                             int variant) {
    (void)variant;
    return tilepool_open(setup, job, data);
}

static runner *open_onednn(const tilepool_setup *setup, const problem *job, const operands *data,
                           int variant) {
    (void)setup, (void)variant;
    return onednn_open(job, data);
}

static runner *open_routed(const tilepool_setup *setup, const problem *job, const operands *data,
                           int variant) {
    (void)setup;
    return onednn_open_routed(job, data, (tp_layout)(TP_NCSP + variant));
}

static runner *open_bare(const tilepool_setup *setup, const problem *job, const operands *data,
                         int variant) {
    (void)setup;
    return onednn_open_bare(job, data, (tp_layout)(TP_NCSP + variant));
}

static runner *open_floor(const tilepool_setup *setup, const problem *job, const operands *data,
                          int variant) {
    (void)setup;
    return floor_open(job, data, variant);
}

const side sides[SIDES] = {
    [TILEPOOL] = {"tilepool", 1, .open = open_tilepool},
    [ONEDNN] = {"onednn", 1, .uses_openmp = true, .open = open_onednn},
    [ROUTED] = {"routed", LAYOUTS, .uses_openmp = true, .is_detour = true, .open = open_routed},
    [BARE] = {"bare", LAYOUTS, .uses_openmp = true, .is_detour = true, .open = open_bare},
    [FLOOR] = {"floor", FLOOR_VARIANTS, .uses_openmp = true, .open = open_floor},
};
