#include "src/sched/sleepers.h"

static _Atomic uint32_t *word_of(tpi_sleepers *sleepers, int worker) {
    return &sleepers->words[worker / TPI_SLEEPERS_PER_WORD];
}

static uint32_t bit_of(int worker) { return 1U << (worker % TPI_SLEEPERS_PER_WORD); }

void tpi_sleepers_announce(tpi_sleepers *sleepers, int worker) {
    atomic_fetch_or(word_of(sleepers, worker), bit_of(worker));
}

void tpi_sleepers_withdraw(tpi_sleepers *sleepers, int worker) {
    atomic_fetch_and(word_of(sleepers, worker), ~bit_of(worker));
}

void tpi_sleepers_sleep(tpi_sleepers *sleepers, int worker) {
    _Atomic uint32_t *word = word_of(sleepers, worker);
    for (uint32_t seen = atomic_load(word); seen & bit_of(worker); seen = atomic_load(word)) {
        tpi_futex_wait(word, seen, bit_of(worker));
    }
}

int tpi_sleepers_wake(tpi_sleepers *sleepers, int first, int end, int except, int limit) {
    int woken = 0;
    for (int worker = first; worker < end && woken < limit; worker++) {
        _Atomic uint32_t *word = word_of(sleepers, worker);
        uint32_t asleep = atomic_load(word);
        uint32_t bit = bit_of(worker);
        if (asleep == 0) {
            worker |= TPI_SLEEPERS_PER_WORD - 1;
        } else if (worker != except && (asleep & bit) && (atomic_fetch_and(word, ~bit) & bit)) {
            tpi_futex_wake(word, bit);
            woken++;
        }
    }
    return woken;
}
