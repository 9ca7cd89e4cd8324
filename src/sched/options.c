#include "src/sched/options.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/status.h"
#include "src/sched/topology.h"

enum { DEFAULT_SPIN_US = 50, MOST_SPIN_US = 1000000 };

static tp_status threads_from_environment(int *threads) {
    static const char blanks[] = " \t\r\n";
    const char *text = getenv("TILEPOOL_THREADS"); // NOLINT(concurrency-mt-unsafe): only read
    if (!text || !text[strspn(text, blanks)]) return TP_OK;
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    if (end[strspn(end, blanks)] || count < 0 || count > TPI_MAX_THREADS) {
        return TPI_INVALID(
            "TILEPOOL_THREADS is \"%.40s\"; it must be 1 to %d, or 0 for the default", text,
            TPI_MAX_THREADS);
    }
    *threads = (int)count;
    return TP_OK;
}

tp_status tpi_options_settle(tp_device_options *options) {
    TPI_TRY(tpi_check_reserved("options", options->reserved, TPI_COUNT(options->reserved)));
    if (options->threads < 0 || options->threads > TPI_MAX_THREADS) {
        return TPI_INVALID("options.threads is %d; it must be 1 to %d, or 0 for the default",
                           options->threads, TPI_MAX_THREADS);
    }
    if (options->spin_us < TP_NO_SPIN || options->spin_us > MOST_SPIN_US) {
        return TPI_INVALID("options.spin_us is %d; it must be 1 to %d, TP_NO_SPIN, or 0 for the "
                           "default",
                           options->spin_us, MOST_SPIN_US);
    }
    if (options->executor.context && !options->executor.parallel_for) {
        return TPI_INVALID("options.executor has a context, but its parallel_for is NULL");
    }
    if (options->pin_workers && options->executor.parallel_for) {
        return TPI_INVALID("options.pin_workers is set, but a device with an executor has none");
    }
    if (options->spin_us == 0) options->spin_us = DEFAULT_SPIN_US;
    if (options->spin_us == TP_NO_SPIN) options->spin_us = 0;
    return options->threads ? TP_OK : threads_from_environment(&options->threads);
}
