#include "tools/benchmark/sides.h"

#include "tools/benchmark/framework.h"
#include "tools/benchmark/onednn_runner.h"
#include "tools/benchmark/openmp_team.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

enum { LAYOUTS = TP_BLOCKED16 - TP_NCSP + 1 };

static runner *open_tilepool(task what, side_id id, int variant) {
    static const tp_layout_policy forced[SIDES] = {[IN_BLOCKED8] = TP_POLICY_BLOCKED8,
                                                   [IN_BLOCKED16] = TP_POLICY_BLOCKED16,
                                                   [AS_GIVEN] = TP_POLICY_AS_GIVEN};
    (void)variant;
    tilepool_setup setup = *what.setup;
    setup.options.no_fusion = id == UNFUSED;
    if (id == ONE_THREAD) setup.device = setup.lone_device;
    if (forced[id]) setup.options.layout_policy = forced[id];
    if (setup.explain && id != TILEPOOL) fprintf(setup.explain, "%s:\n", sides[id].name);
    return what.graph ? tilepool_open_graph(&setup, what.graph, what.job->src.layout, what.data)
                      : tilepool_open(&setup, what.job, what.data);
}

static runner *open_onednn(task what, side_id id, int variant) {
    if (id == ONEDNN) return onednn_open(what.job, what.data);
    tp_layout layout = (tp_layout)(TP_NCSP + variant);
    return (id == ROUTED ? onednn_open_routed : onednn_open_bare)(what.job, what.data, layout);
}

static const framework *frameworks[SIDES];

const char *load_framework(side_id id, int threads) {
    char path[64];
    snprintf(path, sizeof path, "$ORIGIN/%s.so", sides[id].name);
    void *module = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    frameworks[id] = module ? dlsym(module, "framework_module") : NULL;
    if (!frameworks[id]) errx(EXIT_FAILURE, "%s; tools/bench --peers builds it", dlerror());
    return frameworks[id]->start(threads, openmp_team_cpus());
}

static runner *open_framework(task what, side_id id, int variant) {
    const tp_layout layout = what.job->src.layout;
    if (layout != TP_NCSP && layout != TP_NSPC) return NULL;
    return frameworks[id]->open(what.job, what.data, variant);
}

static runner *open_chain(task what, side_id id, int variant) {
    return chain_open(what.graph, what.data, variant, id == BY_HAND);
}

static runner *open_floor(task what, side_id id, int variant) {
    (void)id;
    return floor_open(what.graph ? NULL : what.job, what.data, variant);
}

const side sides[SIDES] = {
    [TILEPOOL] = {"tilepool", 1, .open = open_tilepool},
    [ONE_THREAD] = {"one_thread", 1, .open = open_tilepool},
    [UNFUSED] = {"unfused", 1, .open = open_tilepool},
    [IN_BLOCKED8] = {"blocked8", 1, .open = open_tilepool},
    [IN_BLOCKED16] = {"blocked16", 1, .open = open_tilepool},
    [AS_GIVEN] = {"as_given", 1, .open = open_tilepool},
    [ONEDNN] = {"onednn", 1, .uses_openmp = true, .open = open_onednn},
    [ROUTED] = {"routed", LAYOUTS, .uses_openmp = true, .is_detour = true, .open = open_onednn},
    [BARE] = {"bare", LAYOUTS, .uses_openmp = true, .is_detour = true, .open = open_onednn},
    [ONNXRUNTIME] = {"onnxruntime", FRAMEWORK_VARIANTS, .open = open_framework},
    [PYTORCH] = {"pytorch", FRAMEWORK_VARIANTS, .open = open_framework},
    [CHAIN] = {"chain", CHAIN_VARIANTS, .uses_openmp = true, .open = open_chain},
    [BY_HAND] = {"by_hand", CHAIN_VARIANTS, .uses_openmp = true, .open = open_chain},
    [FLOOR] = {"floor", FLOOR_VARIANTS, .uses_openmp = true, .open = open_floor},
};
