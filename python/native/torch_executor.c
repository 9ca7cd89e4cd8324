/* An executor over PyTorch's threads. It takes torch_parallel_for by its address, so the module
 * neither links PyTorch nor needs its headers. */
#include "python/native/native.h"

/* As in torch/csrc/stable/c/shim.h. */
typedef void range_function(int64_t begin, int64_t end, void *context);
typedef int32_t parallel_for_function(int64_t begin, int64_t end, int64_t grain_size,
                                      range_function *function, void *context);

typedef struct {
    tp_task *task;
    void *argument;
} bound_task;

static parallel_for_function *torch_parallel_for;

static void run_range(int64_t begin, int64_t end, void *context) {
    const bound_task *bound = context;
    for (int64_t index = begin; index < end; index++) bound->task(bound->argument, (int)index);
}

/* The result reports a C++ exception from the callback, and tasks throw none. */
static void run_on_torch(void *Py_UNUSED(context), int count, tp_task *task, void *argument) {
    torch_parallel_for(0, count, 1, run_range, &(bound_task){task, argument});
}

static PyObject *torch_executor(PyObject *Py_UNUSED(module), PyObject *address) {
    static tp_executor executor = {.parallel_for = run_on_torch};
    void *function = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred()) return NULL;
    memcpy(&torch_parallel_for, &function, sizeof function); /* ISO C has no such cast */
    return PyCapsule_New(&executor, EXECUTOR_CAPSULE, NULL);
}

PyMethodDef torch_functions[] = {{"torch_executor", torch_executor, METH_O, NULL}, {0}};
