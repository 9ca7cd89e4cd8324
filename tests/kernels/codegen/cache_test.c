/* The code cache, and what it asks of the system. The linker wraps the calls that map memory. */
#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/kernels/codegen/code.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/random.h"
#include "tests/support/sandbox.h"
#include "tests/support/skip.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_lock;

static void lock(void *context) {
    pthread_mutex_lock(context);
    holds_lock = true;
}

static void unlock(void *context) {
    holds_lock = false;
    pthread_mutex_unlock(context);
}

static atomic_long maps, mapped_bytes, writable_and_executable, calls_under_lock;
static int mmap_error, mprotect_error;

static void note_call(int access) {
    writable_and_executable += (access & PROT_WRITE) && (access & PROT_EXEC);
    calls_under_lock += holds_lock;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define WRAP(result, name, parameters)                                                             \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters

WRAP(void *, mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset)) {
    note_call(access);
    maps++;
    if (mmap_error) return errno = mmap_error, MAP_FAILED;
    void *mapped = __real_mmap(at, bytes, access, flags, file, offset);
    if (mapped != MAP_FAILED) mapped_bytes += (long)bytes;
    return mapped;
}

WRAP(int, mprotect, (void *at, size_t bytes, int access)) {
    note_call(access);
    if (mprotect_error) return errno = mprotect_error, -1;
    return __real_mprotect(at, bytes, access);
}

WRAP(int, munmap, (void *at, size_t bytes)) {
    note_call(0);
    mapped_bytes -= (long)bytes;
    return __real_munmap(at, bytes);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */

static tpi_target target; /* the best that runs, even if the suite's ISA is capped */
static tpi_code_cache *cache;
static long bytes_before;

static void create_cache(bool names_code) {
    cr_assert_eq(tpi_code_cache_create((tpi_code_lock){lock, unlock, &mutex}, names_code, &cache),
                 TP_OK);
}

static void begin(void) {
    target = tpi_target_capped(TPI_TARGETS - 1, TP_ISA_AUTO);
    if (target == TPI_TARGET_portable) SKIP("this CPU has no back end");
    maps = 0;
    bytes_before = mapped_bytes;
    create_cache(false);
}

/* Criterion would not count a failure in a fixture, so each test calls this. */
static void end(void) {
    tpi_code_cache_destroy(cache);
    cr_expect_eq(mapped_bytes, bytes_before);
    cr_expect_eq(writable_and_executable, 0);
    cr_expect_eq(calls_under_lock, 0);
}

/* A program that stores a number. */
typedef struct {
    tpi_ir_instruction instructions[2];
    int32_t step;
} storing;

static tpi_program program_storing(uint32_t number, storing *parts) {
    const tpi_ir_access one = {.element = TPI_IR_I32, .lane_bytes = 4, .lanes = 1};
    memset(parts, 0, sizeof *parts);
    parts->instructions[0].immediate = number;
    parts->instructions[1].op = TPI_IR_store;
    parts->instructions[1].access = one;
    parts->step = 4;
    return (tpi_program){parts->instructions, &parts->step, 2, 1, .width = 1};
}

static tp_status acquire_storing(uint32_t number, tpi_code **code) {
    storing parts;
    const tpi_program program = program_storing(number, &parts);
    return tpi_code_acquire(cache, target, &program, 1, code);
}

static tpi_code *acquire(uint32_t number) {
    tpi_code *code = NULL;
    const tp_status status = acquire_storing(number, &code);
    if (status != TP_OK) cr_assert_fail("status %d", status);
    return code;
}

static uint32_t run(const tpi_code *code, int program) {
    uint32_t number = 0;
    alignas(TPI_CACHE_LINE) union {
        tpi_program_call call;
        char bytes[2 * TPI_CACHE_LINE];
    } frame = {.call.counts = {1, 1, 1}};
    frame.call.cursors[0] = (tpi_cursor){.at = (char *)&number};
    tpi_code_entry_of(code, program)(&frame.call);
    return number;
}

static bool was_cached(uint32_t number) {
    const long before = maps;
    tpi_code_release(cache, acquire(number));
    return maps == before;
}

Test(code_cache, equal_programs_share_their_code) {
    begin();
    tpi_code *first = acquire(7), *second = acquire(7), *other = acquire(8);
    cr_assert(first && first == second && other && other != first);
    cr_expect_eq(maps, 2);
    tpi_code_release(cache, first);
    cr_expect(run(second, 0) == 7 && run(other, 0) == 8);
    tpi_code_release(cache, second);
    tpi_code_release(cache, other);
    tpi_code_release(cache, NULL);
    cr_expect(was_cached(7));
    end();
}

Test(code_cache, any_difference_makes_other_code) {
    begin();
    for (int change = 0; change < 7; change++) {
        storing parts[2];
        tpi_program programs[] = {program_storing(1, &parts[0]), program_storing(2, &parts[1])};
        if (change == 1) programs[1].width = 2;
        if (change == 2) parts[1].step = 8;
        if (change == 3) parts[1].instructions[1].access.offset = 4;
        if (change == 4) programs[1].instruction_count = 1;
        if (change == 5) programs[1] = programs[0];
        tpi_code *code = NULL;
        cr_assert_eq(tpi_code_acquire(cache, target, programs, change == 6 ? 1 : 2, &code), TP_OK);
        cr_expect_eq(maps, change + 1);
        if (change == 0) cr_expect(run(code, 0) == 1 && run(code, 1) == 2);
        tpi_code_release(cache, code);
    }
    end();
}

Test(code_cache, each_target_has_its_own_code_and_the_portable_one_has_none) {
    (void)tested_target_from(TPI_TARGET_portable); /* Its first call maps memory of its own. */
    begin();
    FOR_EACH_TARGET(tested) {
        const long before = maps;
        target = tested;
        tpi_code *code = acquire(5);
        cr_expect_eq(maps - before, tested != TPI_TARGET_portable);
        cr_expect(tested == TPI_TARGET_portable ? !code : run(code, 0) == 5);
        tpi_code_release(cache, code);
    }
    end();
}

Test(code_cache, idle_code_is_bounded_and_the_oldest_goes_first) {
    enum { HELD = 1 << 20, FAVORITE, COUNT = 3000 };
    begin();
    tpi_code *held = acquire(HELD);
    long most = 0;
    cr_assert_not(was_cached(FAVORITE));
    for (uint32_t number = 0; number < COUNT; number++) {
        tpi_code_release(cache, acquire(number));
        if (number % 16 == 0) cr_assert(was_cached(FAVORITE));
        if (mapped_bytes - bytes_before > most) most = mapped_bytes - bytes_before;
    }
    cr_expect(most > 2 << 20 && most < 5 << 20, "%ld bytes", most);
    cr_expect(was_cached(COUNT - 16) && was_cached(HELD));
    cr_expect_not(was_cached(0));
    cr_expect_eq(run(held, 0), HELD);
    tpi_code_release(cache, held);
    end();
}

enum { THREADS = 4, RACES = 1500 };
static tpi_code *raced[THREADS][RACES];
static pthread_barrier_t start;
static atomic_int wrong_results;

/* The threads ask for the same programs at once. They keep some, and let the rest be evicted. */
static void *race(void *context) {
    tpi_code **kept = context;
    for (uint32_t number = 0; number < RACES; number++) {
        if (number % 8 == 0) pthread_barrier_wait(&start);
        tpi_code *code = NULL;
        wrong_results += acquire_storing(number, &code) != TP_OK || run(code, 0) != number;
        kept[number] = number % 8 ? NULL : code;
        if (!kept[number]) tpi_code_release(cache, code);
    }
    return NULL;
}

Test(code_cache, racing_threads_end_with_the_same_code) {
    begin();
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int t = 0; t < THREADS; t++)
        cr_assert_eq(pthread_create(&threads[t], NULL, race, raced[t]), 0);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    cr_expect_eq(wrong_results, 0);
    for (int t = 0; t < THREADS; t++) {
        cr_expect_arr_eq(raced[t], raced[0], sizeof raced[0]);
        for (int n = 0; n < RACES; n++) tpi_code_release(cache, raced[t][n]);
    }
    end();
}

static tpi_code *rivals_code;
static int locks_until_rival;

static void lock_after_rival(void *context) {
    if (--locks_until_rival == 0) rivals_code = acquire(3);
    lock(context);
}

Test(code_cache, the_loser_of_a_race_drops_its_mapping) {
    begin();
    tpi_code_cache_destroy(cache);
    cr_assert_eq(
        tpi_code_cache_create((tpi_code_lock){lock_after_rival, unlock, &mutex}, false, &cache),
        TP_OK);
    locks_until_rival = 2;
    tpi_code *code = acquire(3);
    cr_expect(code == rivals_code && maps == 2 && run(code, 0) == 3);
    cr_expect_eq(mapped_bytes - bytes_before, getpagesize());
    tpi_code_release(cache, code);
    tpi_code_release(cache, rivals_code);
    end();
}

Test(code_cache, a_child_runs_its_parents_code_and_makes_more) {
    begin();
    tpi_code *code = acquire(1);
    const pid_t child = fork();
    if (child == 0) _exit(run(code, 0) == 1 && run(acquire(2), 0) == 2 ? 0 : 1);
    int status = -1;
    cr_expect(waitpid(child, &status, 0) == child && status == 0);
    tpi_code_release(cache, code);
    end();
}

Test(code_cache, a_refusal_is_remembered_and_a_lack_of_memory_is_not) {
    static const int errors[] = {ENOMEM, EACCES, EPERM};
    for (int trial = 0; trial < 6; trial++) {
        begin();
        cr_assert_not(was_cached(1));
        *(trial % 2 ? &mmap_error : &mprotect_error) = errors[trial / 2];
        cr_expect_null(acquire(2));
        mmap_error = mprotect_error = 0;
        tpi_code *old = acquire(1), *later = acquire(2);
        cr_expect_eq(run(old, 0), 1);
        cr_expect(errors[trial / 2] == ENOMEM ? run(later, 0) == 2 : !later && maps == 2);
        tpi_code_release(cache, old);
        tpi_code_release(cache, later);
        end();
    }
}

static void expect_refusal(void) {
    cr_expect(!acquire(1) && !acquire(2));
    cr_expect_eq(maps, 1);
    end();
}

Test(code_cache, memory_deny_write_execute_gives_no_code) {
    begin();
    if (!deny_code_by_mdwe()) {
        end();
        SKIP("there is no PR_SET_MDWE here");
    }
    expect_refusal();
}

Test(code_cache, a_seccomp_filter_gives_no_code) {
    begin();
    if (!deny_code_by_seccomp()) {
        end();
        SKIP("there is no seccomp here");
    }
    expect_refusal();
}

static int allocations_until_failure, live_blocks;

static void *allocate(void *context, size_t bytes, size_t alignment) {
    (void)context;
    void *block = NULL;
    calls_under_lock += holds_lock;
    if (--allocations_until_failure == 0 || posix_memalign(&block, alignment, bytes)) return NULL;
    live_blocks++;
    return block;
}

static void release(void *context, void *block) {
    (void)context;
    live_blocks--;
    free(block);
}

/* A load, a chain that is long enough to be interleaved, and a store. It is never run. */
static tpi_program long_chain(void) {
    enum { COUNT = 20 };
    static tpi_ir_instruction all[COUNT];
    static int32_t steps[] = {4, 4};
    tpi_ir_access one = {.element = TPI_IR_I32, .lane_bytes = 4, .lanes = 1};
    all[0] = (tpi_ir_instruction){TPI_IR_load, .access = one};
    for (tpi_ir_value i = 1; i < COUNT; i++)
        all[i] = (tpi_ir_instruction){TPI_IR_sqrt_f32, .arguments = {i - 1}};
    one.cursor = 1;
    all[COUNT - 1].op = TPI_IR_store, all[COUNT - 1].access = one;
    return (tpi_program){all, steps, COUNT, 2, .width = 1};
}

Test(code_cache, each_failure_of_the_heap_is_out_of_memory) {
    enum { PROGRAMS = 200 }; /* The code outgrows its first buffer. */
    static storing parts[PROGRAMS];
    static tpi_program programs[PROGRAMS];
    for (uint32_t p = 0; p < PROGRAMS; p++) programs[p] = program_storing(p, &parts[p]);
    programs[0] = long_chain();
    cr_assert_eq(tp_set_allocator(&(tp_allocator){.allocate = allocate, .release = release}),
                 TP_OK);
    begin();
    tpi_code *code = NULL;
    for (int failing = 1; !code; failing++) {
        allocations_until_failure = failing;
        const tp_status status = tpi_code_acquire(cache, target, programs, PROGRAMS, &code);
        cr_assert_eq(status, allocations_until_failure > 0 ? TP_OK : TP_OUT_OF_MEMORY);
        cr_assert(status == TP_OK ? code != NULL : !code && live_blocks == 1);
    }
    cr_expect_eq(run(code, PROGRAMS - 1), PROGRAMS - 1);
    tpi_code_release(cache, code);
    end();
    allocations_until_failure = 1;
    cr_expect_eq(tpi_code_cache_create((tpi_code_lock){0}, false, &cache), TP_OUT_OF_MEMORY);
    cr_expect_eq(live_blocks, 0);
}

static char perf_map[64];

static void begin_naming(void) {
    (void)snprintf(perf_map, sizeof perf_map, "/tmp/perf-%d.map", (int)getpid());
    (void)unlink(perf_map);
    begin();
    cr_assert_not(was_cached(1));
    cr_expect_neq(access(perf_map, F_OK), 0, "code was named unasked");
    tpi_code_cache_destroy(cache);
    create_cache(true);
}

Test(code_cache, perf_is_told_of_each_program_once) {
    begin_naming();
    tpi_code *codes[] = {acquire(1), acquire(2), acquire(1)};
    FILE *file = fopen(perf_map, "r");
    (void)unlink(perf_map);
    cr_assert_not_null(file);
    char line[128];
    for (int i = 0; i < 2; i++) {
        char *rest = fgets(line, sizeof line, file);
        cr_assert_not_null(rest);
        cr_expect_eq(strtoull(rest, &rest, 16), (uintptr_t)tpi_code_entry_of(codes[i], 0));
        cr_expect_gt(strtoull(rest, &rest, 16), 0);
        cr_expect(strstr(rest, " tilepool_") == rest && strstr(rest, tpi_target_name(target)));
    }
    cr_expect_null(fgets(line, sizeof line, file));
    (void)fclose(file);
    for (int i = 0; i < 3; i++) tpi_code_release(cache, codes[i]);
    end();
}

Test(code_cache, perfs_map_is_never_a_link_or_a_pipe) {
    char other[] = "/tmp/tilepool-XXXXXX";
    begin_naming();
    const int file = mkstemp(other);
    for (uint32_t kind = 0; kind < 3; kind++) {
        const int made = kind == 0   ? symlink(other, perf_map)
                         : kind == 1 ? link(other, perf_map)
                                     : mkfifo(perf_map, 0600);
        cr_expect_eq(made, 0);
        tpi_code *code = acquire(kind);
        cr_expect(run(code, 0) == kind && lseek(file, 0, SEEK_END) == 0);
        tpi_code_release(cache, code);
        (void)unlink(perf_map);
    }
    (void)unlink(other);
    close(file);
    end();
}
