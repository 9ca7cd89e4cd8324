/* Devices, and the plans that run on them. */
#include "python/native/native.h"

#include <fenv.h>
#include <time.h>
#include <unistd.h>

#include "tables/types.h"

#define DEVICE_CAPSULE "tilepool.device"
#define PLAN_CAPSULE "tilepool.plan"

static int to_device(PyObject *object, void *device) {
    return (*(tp_device **)device = PyCapsule_GetPointer(object, DEVICE_CAPSULE)) != NULL;
}

static int to_plan(PyObject *object, void *plan) {
    return (*(tp_plan **)plan = PyCapsule_GetPointer(object, PLAN_CAPSULE)) != NULL;
}

static void destroy_device(PyObject *capsule) {
    tp_device_destroy(PyCapsule_GetPointer(capsule, DEVICE_CAPSULE));
}

static void destroy_plan(PyObject *capsule) {
    tp_plan_destroy(PyCapsule_GetPointer(capsule, PLAN_CAPSULE));
}

static PyObject *device_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tp_device_options options = {0};
    PyObject *executor;
    if (!PyArg_ParseTuple(arguments, "iO", &options.threads, &executor)) return NULL;
    if (executor != Py_None) {
        const tp_executor *given = PyCapsule_GetPointer(executor, EXECUTOR_CAPSULE);
        if (!given) return NULL;
        options.executor = *given;
    }
    tp_device *device;
    const tp_status status = tp_device_create(&options, &device);
    if (status) return raise_status(status);
    PyObject *capsule = PyCapsule_New(device, DEVICE_CAPSULE, destroy_device);
    if (!capsule) tp_device_destroy(device);
    return capsule;
}

static PyObject *device_query(PyObject *Py_UNUSED(module), PyObject *capsule) {
    tp_device *device;
    if (!to_device(capsule, &device)) return NULL;
    tp_device_info info;
    const tp_status status = tp_device_query(device, &info);
    return status ? raise_status(status) : Py_BuildValue("is", info.threads, tp_isa_name(info.isa));
}

static PyObject *compile(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tp_device *device;
    tp_graph *graph;
    int no_jit;
    if (!PyArg_ParseTuple(arguments, "O&O&p", to_device, &device, to_graph, &graph, &no_jit))
        return NULL;
    const tp_compile_options options = {.no_jit = no_jit != 0};
    tp_plan *plan;
    const tp_status status = tp_compile(device, graph, &options, &plan);
    if (status) return raise_status(status);
    PyObject *capsule = PyCapsule_New(plan, PLAN_CAPSULE, destroy_plan);
    if (!capsule) tp_plan_destroy(plan);
    return capsule;
}

static PyObject *explain(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tp_plan *plan;
    int graphviz, programs;
    if (!PyArg_ParseTuple(arguments, "O&pp", to_plan, &plan, &graphviz, &programs)) return NULL;
    const tp_explain_format format = graphviz   ? TP_EXPLAIN_GRAPHVIZ
                                     : programs ? TP_EXPLAIN_PROGRAMS
                                                : TP_EXPLAIN_TEXT;
    size_t length;
    tp_status status = tp_plan_explain(plan, format, NULL, 0, &length);
    if (status) return raise_status(status);
    char *text = PyMem_Malloc(length + 1);
    if (!text) return PyErr_NoMemory();
    status = tp_plan_explain(plan, format, text, length + 1, NULL);
    PyObject *result = status ? raise_status(status) : PyUnicode_FromString(text);
    PyMem_Free(text);
    return result;
}

/* ---- Signals during a run ----
 *
 * Python runs its handlers only on the main thread, and with the GIL. So that thread takes the GIL
 * back between its tiles now and then, and a handler that raises cancels the run. It steals tiles
 * for as long as any are left, so it never waits for longer than one takes. */

/* Taking the GIL from a busy thread takes 5 ms. */
enum { SIGNAL_INTERVAL_MS = 100 };

typedef struct {
    unsigned long thread;
    PyThreadState *state;
    int64_t next_check_ms;
    bool has_raised;
} caller;

static int64_t now_ms(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool handler_raises(void *context) {
    caller *self = context;
    if (PyThread_get_thread_ident() != self->thread || now_ms() < self->next_check_ms) return false;
    /* At exit, Python ends a daemon thread that asks for the GIL, which must not be in mid-run. */
    if (PyThread_get_thread_native_id() != (unsigned long)getpid()) {
        self->next_check_ms = INT64_MAX;
        return false;
    }
    fenv_t mode_of_tiles;
    (void)fegetenv(&mode_of_tiles);
    PyEval_RestoreThread(self->state);
    self->has_raised = PyErr_CheckSignals() != 0;
    self->state = PyEval_SaveThread();
    (void)fesetenv(&mode_of_tiles);
    self->next_check_ms = now_ms() + SIGNAL_INTERVAL_MS;
    return self->has_raised;
}

static PyObject *run_without_gil(const tp_plan *plan, const tp_binding *bindings, size_t count) {
    caller self = {.thread = PyThread_get_thread_ident(),
                   .state = PyEval_SaveThread(),
                   .next_check_ms = now_ms() + SIGNAL_INTERVAL_MS};
    const tp_status status = tp_run_cancellable(plan, bindings, count, handler_raises, &self);
    PyEval_RestoreThread(self.state);
    if (self.has_raised) return NULL;
    return status ? raise_status(status) : Py_NewRef(Py_None);
}

/* ---- Runs ---- */

/* An input or an output, and the array that it takes. */
typedef struct {
    tp_value value;
    uint64_t array, is_output;
} port;

/* A bool is a valid uint8, so it may feed one. */
static void pass_bool_as_byte(const tp_plan *plan, tp_value value, DLDataType *given) {
    tp_tensor expected;
    if (given->code == TPI_DL_BOOL && !tp_plan_describe(plan, value, &expected) &&
        expected.type == TP_U8)
        given->code = kDLUInt;
}

static bool bind_array(const tp_plan *plan, port to, PyObject *given, open_array *array,
                       tp_binding *binding) {
    if (!array_open(given, array)) return false;
    if (!to.is_output) pass_bool_as_byte(plan, to.value, &array->tensor.dtype);
    const tp_status status = tp_dlpack_bind(plan, to.value, &array->tensor, binding);
    if (status) {
        raise_status(status);
    } else if (to.is_output && array->why_not_out) {
        PyErr_SetString(PyExc_ValueError, array->why_not_out);
    } else {
        return true;
    }
    array_close(array);
    return false;
}

static bool bind_address(const tp_plan *plan, port to, PyObject *address, open_array *array,
                         tp_binding *binding) {
    (void)plan;
    array->buffer.obj = array->exposed = NULL;
    *binding =
        (tp_binding){.value = to.value, .data = PyLong_AsVoidPtr(address), .bytes = SIZE_MAX};
    return !PyErr_Occurred();
}

typedef bool binder(const tp_plan *, port, PyObject *, open_array *, tp_binding *);

static PyObject *run_with(binder *bind, PyObject *arguments) {
    tp_plan *plan;
    PyObject *packed_ports, *given;
    char *ports;
    Py_ssize_t port_bytes;
    if (!PyArg_ParseTuple(arguments, "O&OO", to_plan, &plan, &packed_ports, &given) ||
        PyBytes_AsStringAndSize(packed_ports, &ports, &port_bytes))
        return NULL;
    const size_t count = (size_t)port_bytes / sizeof(port);
    open_array *arrays = PyMem_Malloc(count * (sizeof(open_array) + sizeof(tp_binding)));
    if (!arrays) return PyErr_NoMemory();
    tp_binding *bindings = (tp_binding *)(arrays + count);
    size_t bound = 0;
    for (port next; bound < count; bound++) {
        memcpy(&next, ports + bound * sizeof next, sizeof next);
        PyObject *item = PyTuple_GetItem(given, (Py_ssize_t)next.array);
        if (!item || !bind(plan, next, item, &arrays[bound], &bindings[bound])) break;
    }
    PyObject *result = bound == count ? run_without_gil(plan, bindings, count) : NULL;
    while (bound > 0) array_close(&arrays[--bound]);
    PyMem_Free(arrays);
    return result;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return run_with(bind_array, arguments);
}

static PyObject *run_at(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return run_with(bind_address, arguments);
}

PyMethodDef plan_functions[] = {{"device_create", device_create, METH_VARARGS, NULL},
                                {"device_query", device_query, METH_O, NULL},
                                {"compile", compile, METH_VARARGS, NULL},
                                {"explain", explain, METH_VARARGS, NULL},
                                {"run", run, METH_VARARGS, NULL},
                                {"run_at", run_at, METH_VARARGS, NULL},
                                {0}};
