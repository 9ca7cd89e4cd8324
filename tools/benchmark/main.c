/* The benchmark that tools/bench builds and runs. docs/performance.md gives its method. */
#include "tools/benchmark/cell_list.h"
#include "tools/benchmark/compile_time.h"
#include "tools/benchmark/onednn_runner.h"
#include "tools/benchmark/openmp_team.h"
#include "tools/benchmark/options.h"
#include "tools/benchmark/runtime.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <err.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Gives both libraries the same threads and instruction set, and says which. */
static tilepool_setup start_libraries(const options *chosen, FILE *notes) {
    tilepool_setup setup = {.options = chosen->compile, .explain = chosen->explain ? stderr : NULL};
    tp_device_info info = {0};
    if (tp_device_create(&(tp_device_options){.threads = chosen->threads}, &setup.device) ||
        tp_device_create(&(tp_device_options){.threads = 1}, &setup.lone_device) ||
        tp_device_query(setup.device, &info))
        errx(EXIT_FAILURE, "tilepool: %s", tp_last_error());
    tp_isa cap = chosen->compile.max_isa;
    bool same_family = (cap >= TP_ISA_NEON) == (info.isa >= TP_ISA_NEON);
    bool applies = cap == TP_ISA_PORTABLE || (cap && same_family && cap < info.isa);
    tp_isa isa = applies ? cap : info.isa;
    if (cap || getenv("TILEPOOL_MAX_ISA")) onednn_cap_isa(isa);
    openmp_team_configure(info.threads);
    const dnnl_version_t *peer = dnnl_version();
    fprintf(notes, "tilepool %s (%s), oneDNN %d.%d.%d (%s), ", tp_version(), tp_isa_name(isa),
            peer->major, peer->minor, peer->patch, dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
    for (side_id id = 0; id < SIDES; id++)
        if (is_framework(id) && chosen->method.timed[id])
            fprintf(notes, "%s, ", load_framework(id, info.threads));
    fprintf(notes, "threads: %d%s\n\n", info.threads,
            chosen->method.unchecked ? "; results are not compared" : "");
    return setup;
}

static bool shares_file_with_rows(void) {
    struct stat rows;
    struct stat messages;
    return fstat(STDOUT_FILENO, &rows) == 0 && fstat(STDERR_FILENO, &messages) == 0 &&
           rows.st_dev == messages.st_dev && rows.st_ino == messages.st_ino;
}

/* On a terminal the progress line is rewritten in place. Elsewhere it is left out when the rows
 * themselves show the progress, in the same file. */
static bool measure_with_progress(cell *subject, const method *how, const tilepool_setup *setup,
                                  const char *progress) {
    bool in_place = isatty(STDERR_FILENO) && !setup->explain;
    if (in_place || setup->explain || !shares_file_with_rows())
        fprintf(stderr, "[%s] %s%c", progress, label_of(subject).text, in_place ? '\r' : '\n');
    bool agreed = measure(subject, how, setup);
    if (in_place) fputs("\033[K", stderr);
    return agreed;
}

/* Returns how many cells had wrong results. */
static int measure_all(cell_list list, const options *chosen, const tilepool_setup *setup) {
    int mismatches = 0;
    print_fields(chosen->report->columns, NULL, chosen->tsv);
    for (size_t i = 0; i < list.count; i++) {
        char progress[48];
        snprintf(progress, sizeof progress, "%zu/%zu", i + 1, list.count);
        mismatches += !measure_with_progress(&list.cells[i], &chosen->method, setup, progress);
        chosen->report->print_row(&list.cells[i], chosen->tsv);
    }
    return mismatches;
}

/* A rerun comes long after whatever disturbed the first run. */
static int rerun_losses(cell_list list, const options *chosen, const tilepool_setup *setup) {
    const report *mode = chosen->report;
    method how = chosen->method;
    int mismatches = 0;
    how.timed[BARE] = how.timed[FLOOR] = false;
    for (cell *loser = list.cells; loser < list.cells + list.count; loser++) {
        if (!(mode->standing(loser) < mode->pass_mark)) continue;
        cell again = *loser;
        mismatches += !measure_with_progress(&again, &how, setup, "rerun");
        loser->rerun_standing = mode->standing(&again);
    }
    return mismatches;
}

static int time_runs(cell_list list, const options *chosen, const tilepool_setup *setup,
                     FILE *notes) {
    if (!chosen->tsv) fprintf(notes, "%s-        refused or not run\n\n", chosen->report->legend);
    int mismatches = measure_all(list, chosen, setup);
    if (chosen->rerun_losses) mismatches += rerun_losses(list, chosen, setup);
    if (!chosen->method.unchecked) print_summary(chosen->report, notes, list.cells, list.count);
    return mismatches;
}

int main(int argc, char **argv) {
    options chosen = parse_options(argc, argv);
    /* Keeps freed pages: faulting in each cell's buffers would take a quarter of a quick run. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    FILE *notes = chosen.tsv ? stderr : stdout;
    tilepool_setup setup = start_libraries(&chosen, notes);
    tp_device_info machine = {0};
    tilepool_require(tp_device_query(setup.device, &machine));
    cell_list list = cell_list_create(&chosen, &machine);
    int mismatches = 0;
    if (chosen.subject == LAUNCHES) {
        time_launches(&chosen.method, &setup, chosen.tsv);
    } else if (chosen.subject == CROWDS) {
        time_in_crowds(list.cells, list.count, &chosen.method, &setup, chosen.tsv);
    } else if (chosen.subject == COMPILING) {
        time_compiling_pools(list.cells, list.count, &chosen.method, &setup, chosen.tsv, notes);
        time_compiling_graphs(&chosen.method, &setup, chosen.tsv);
    } else {
        mismatches = time_runs(list, &chosen, &setup, notes);
    }
    tp_device_destroy(setup.device);
    tp_device_destroy(setup.lone_device);
    cell_list_destroy(&list);
    if (fflush(stdout) || ferror(stdout)) errx(EXIT_FAILURE, "cannot write the results");
    if (mismatches) errx(EXIT_FAILURE, "results differ in %d cells", mismatches);
    return EXIT_SUCCESS;
}
