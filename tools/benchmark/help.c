#include "tools/benchmark/help.h"

#include "tools/benchmark/layers.h"
#include "tools/graphs/graphs.h"

#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: tools/bench [OPTION]...\n"
    "Times tilepool, oneDNN and the memory floor on the pooling layers of real models.\n"
    "A LIST has commas between its items, which may be patterns such as 'resnet*' or '*'.\n"
    "\n"
    "  --graphs          time the graphs below in place of layers, in ncsp and nspc\n"
    "  --policies        time tilepool's automatic layout against each forced one\n"
    "  --twins KIND      time each cell against a twin, and hold it to a limit. narrow: a\n"
    "                    narrow type against f32; fused: with a bias and relu against without;\n"
    "                    batch: ten times the batch; window: 31x31 against 9x9\n"
    "  --compile         time the making of plans and primitives, f32 and fwd by default\n"
    "  --scaling         time tilepool on all threads against one\n"
    "  --launch          time launches and idling, beside pthreadpool and OpenMP\n"
    "  --crowded         time a layer beside a busy process, and beside a copy of itself;\n"
    "                    resnet_stem_b1 in ncsp and nspc by default\n"
    "  --models          time PyTorch models with their own pooling and with tilepool's; it\n"
    "                    comes first, and its options are in --models --help\n"
    "  --calls           time what a call from Python adds to a run; it stands alone\n"
    "\n"
    "  --graph LIST      as --graphs, for these alone\n"
    "  --layer LIST      default: all of those below\n"
    "  --shape SHAPE     a layer of your own: 'KIND DIMS KERNEL STRIDE PAD[:END_PAD] [DILATION]'\n"
    "  --random COUNT    that many random layers, each in one of the types and directions\n"
    "  --seed N          of those layers; default 1\n"
    "  --core            only layers with at least 16 channels and no dilation\n"
    "  --type LIST       default: f32,bf16,f16,u8; also s8, s32 and 'f8*'\n"
    "  --layout LIST     default: ncsp,nspc,blocked8,blocked16\n"
    "  --direction LIST  default: fwd,train,bwd\n"
    "  --peers LIST      time these too, in ncsp and nspc: onnxruntime, pytorch\n"
    "  --threads N       default: all that the process may use\n"
    "  --isa NAME        caps both libraries: portable, sse42, avx2, avx512, neon, sve\n"
    "  --policy NAME     tilepool's layout policy: auto, blocked8, blocked16, as_given\n"
    "  --quick           for tuning: short turns, no rerun of losses, f32 and fwd by default\n"
    "  --alone SIDE      time one side, unchecked, as for a profiler: tilepool, onednn,\n"
    "                    routed, bare, floor or one of --peers; for graphs tilepool,\n"
    "                    unfused, chain, by_hand or floor\n"
    "  --seconds S       time each side for about this long on each cell\n"
    "  --explain         print tilepool's plans to standard error\n"
    "  --tsv             print tab-separated rows; the summary goes to standard error\n"
    "  --help            print this text\n";

static void print_layers(const char *title, const layer *table) {
    printf("\n%s:\n", title);
    for (const layer *next = table; next->name; next++)
        printf("  %-20s %s\n", next->name, next->shape);
}

_Noreturn void print_help(void) {
    fputs(usage, stdout);
    print_layers("Layers", model_layers);
    print_layers("Layers of --twins window", window_layers);
    puts("\nGraphs:");
    for (int i = 0; i < NAMED_GRAPHS; i++)
        printf("  %-20s %s\n", named_graphs[i].name, named_graphs[i].summary);
    exit(EXIT_SUCCESS);
}
