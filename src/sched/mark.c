#include "src/sched/mark.h"

#include "src/sched/state.h"

enum { AHEAD, AHEAD_WITH_SLEEPERS, REACHED };

tp_status tpi_failure_raise(const tpi_failure *failure) {
    return failure->status == TP_OK ? TP_OK : TPI_FAIL(failure->status, "%s", failure->message);
}

tpi_mark *tpi_mark_take(tpi_scheduler *scheduler) {
    tpi_mark *mark = scheduler->spare_marks ? scheduler->spare_marks : tpi_alloc(1, sizeof *mark);
    if (!mark) return NULL;
    scheduler->spare_marks = mark->next_spare;
    mark->state = AHEAD;
    mark->refcount = 1;
    mark->failure.status = TP_OK;
    return mark;
}

void tpi_mark_release(tpi_scheduler *scheduler, tpi_mark *mark) {
    if (!mark || --mark->refcount > 0) return;
    mark->next_spare = scheduler->spare_marks;
    scheduler->spare_marks = mark;
}

void tpi_marks_free_spare(tpi_scheduler *scheduler) {
    for (tpi_mark *next; scheduler->spare_marks; scheduler->spare_marks = next) {
        next = scheduler->spare_marks->next_spare;
        tpi_free(scheduler->spare_marks);
    }
}

void tpi_mark_reach(tpi_mark *mark, const tpi_failure *failure) {
    mark->reached_ns = tpi_now_ns();
    if (failure) mark->failure = *failure;
    if (atomic_exchange(&mark->state, REACHED) == AHEAD_WITH_SLEEPERS)
        tpi_futex_wake(&mark->state, TPI_ANY_WAITER);
}

bool tpi_mark_is_reached(const tpi_mark *mark) { return mark->state == REACHED; }

void tpi_mark_await(tpi_mark *mark, int64_t spin_ns) {
    tpi_spin spin = {.limit_ns = spin_ns, .yields = true};
    while (!tpi_mark_is_reached(mark)) {
        if (tpi_spin_again(&spin)) continue;
        uint32_t ahead = AHEAD;
        (void)atomic_compare_exchange_strong(&mark->state, &ahead, AHEAD_WITH_SLEEPERS);
        tpi_futex_wait(&mark->state, AHEAD_WITH_SLEEPERS, TPI_ANY_WAITER);
    }
}
