/* The shared library is loaded, used and unloaded, over and over. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/census.h"
#include "tilepool.h"

static const char path[] = "./libtilepool.so.0";

#define CALL(name) ((__typeof__(&(name)))dlsym(library, #name))

static void load_use_and_unload(void) {
    void *library = dlopen(path, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    float x[] = {1, 5, 2, 3}, y[2] = {0};
    tp_device *device = NULL;
    tp_graph *graph = NULL;
    tp_plan *plan = NULL;
    tp_stream *stream = NULL;
    cr_assert(!CALL(tp_device_create)(&(tp_device_options){.threads = 3}, &device) &&
              !CALL(tp_graph_create)(&graph));
    const tp_value in = CALL(tp_input)(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, 4}});
    const tp_value pool = CALL(tp_pool)(graph, in, &(tp_pooling){.kernel = {2}, .stride = {2}});
    const tp_binding bindings[] = {{in, x, .bytes = sizeof x},
                                   {CALL(tp_output)(graph, pool, NULL), y, .bytes = sizeof y}};
    cr_assert(!CALL(tp_compile)(device, graph, NULL, &plan) &&
              !CALL(tp_stream_create)(device, &stream));
    cr_assert_eq(CALL(tp_run)(plan, bindings, 1),
                 TP_INVALID_ARGUMENT); /* for the thread's message */
    cr_assert_eq(CALL(tp_launch)(stream, plan, bindings, 2), TP_OK);
    CALL(tp_device_destroy)(device);
    CALL(tp_graph_destroy)(graph);
    CALL(tp_plan_destroy)(plan);
    CALL(tp_stream_destroy)(stream);
    cr_assert(y[0] == 5 && y[1] == 3);
    cr_assert_eq(dlclose(library), 0);
    cr_assert_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD), "the library stayed");
}

/* To add a variable, setenv would move the array. To change or remove one, it would fault. */
Test(unload, the_environment_is_only_read) {
    const size_t page = (size_t)getpagesize();
    char **frozen = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(frozen, MAP_FAILED);
    frozen[0] = "TILEPOOL_THREADS=2";
    cr_assert_eq(mprotect(frozen, page, PROT_READ), 0);
    char **own = environ;
    environ = frozen;
    load_use_and_unload();
    cr_expect_eq(environ, frozen);
    environ = own;
}

/* A constructor holds the dynamic loader's lock, which no thread that it waits for can take. */
Test(unload, a_plugin_s_constructor_may_create_a_device, .timeout = 50) {
    void *plugin = dlopen("tests/endurance/plugin.so", RTLD_NOW);
    cr_assert_not_null(plugin, "%s", dlerror());
    cr_expect_not_null(*(tp_device **)dlsym(plugin, "plugin_device"));
    cr_expect_eq(dlclose(plugin), 0);
}

Test(unload, generated_code_goes_with_the_library) {
    enum { WIDTH = 200 };
    const int64_t before = take_code_census().bytes;
    void *library = dlopen(path, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    float x[WIDTH] = {[WIDTH / 2] = -3}, y[WIDTH] = {0};
    tp_device *device = NULL;
    tp_device_info info = {0};
    tp_graph *graph = NULL;
    tp_plan *plan = NULL;
    cr_assert(!CALL(tp_device_create)(NULL, &device) && !CALL(tp_device_query)(device, &info) &&
              !CALL(tp_graph_create)(&graph));
    const tp_value in = CALL(tp_input)(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, WIDTH}});
    const tp_value square = CALL(tp_eltwise)(graph, in, TP_SQUARE, 0, 0);
    const tp_binding bindings[] = {{in, x, .bytes = sizeof x},
                                   {CALL(tp_output)(graph, square, NULL), y, .bytes = sizeof y}};
    cr_assert_eq(CALL(tp_compile)(device, graph, NULL, &plan), TP_OK);
    CALL(tp_device_destroy)(device);
    CALL(tp_graph_destroy)(graph);
    cr_assert(CALL(tp_run)(plan, bindings, 2) == TP_OK && y[WIDTH / 2] == 9);
    cr_expect_eq(take_code_census().bytes > before, info.isa != TP_ISA_PORTABLE);
    CALL(tp_plan_destroy)(plan);
    cr_assert_eq(dlclose(library), 0);
    cr_assert_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD), "the library stayed");
    cr_expect_eq(take_code_census().bytes, before);
}

Test(unload, leaves_nothing_behind) {
    enum { WARM = 20, ROUNDS = 200 };
    const census cold = take_census();
    for (int i = 0; i < WARM; i++) load_use_and_unload();
    const census warm = census_of_threads(cold.threads);
    for (int i = 0; i < ROUNDS; i++) load_use_and_unload();
    const census now = census_of_threads(cold.threads);
    cr_expect_eq(now.threads, cold.threads);
    cr_expect_eq(now.descriptors, cold.descriptors);
    /* A block takes 32 bytes at the least, and a mapping a page. */
    cr_expect_lt(now.heap_bytes - warm.heap_bytes, 32 * ROUNDS, "%ld bytes",
                 now.heap_bytes - warm.heap_bytes);
    cr_expect_lt(now.mapped_bytes - warm.mapped_bytes, 4096 * ROUNDS, "%ld bytes",
                 now.mapped_bytes - warm.mapped_bytes);
    cr_expect_null(getenv("HWLOC_HIDE_ERRORS"));

    /* A fork handler that stayed would be unmapped code. */
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int status = -1;
    cr_expect(waitpid(child, &status, 0) == child && status == 0);
}
