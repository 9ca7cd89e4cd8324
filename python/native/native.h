/* tilepool._native: the C API with Python's types and exceptions. _native.pyi lists its functions.
 * Graphs, devices and plans are capsules, and values their ids. */
#ifndef TILEPOOL_PYTHON_NATIVE_H
#define TILEPOOL_PYTHON_NATIVE_H

/* The first stable ABI with the buffer protocol: one build serves 3.11 and later. Formats with a
 * '#' must not be used: under the headers of 3.13 and later, they fail on 3.11 and 3.12. */
#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <string.h>

#include "python/native/dlpack.h"
#include "tilepool.h"

#define GRAPH_CAPSULE "tilepool.graph"
#define EXECUTOR_CAPSULE "tilepool.executor" /* of a tp_executor that is never freed */

extern PyMethodDef array_functions[], builder_functions[], form_functions[], plan_functions[],
    torch_functions[];

/* Raises the status's exception with the library's message, and returns NULL. */
PyObject *raise_status(tp_status status);

/* Converters for PyArg_ParseTuple's "O&". */
int to_graph(PyObject *object, void *graph);
int to_value(PyObject *object, void *value);
int to_axes(PyObject *object, void *axes);     /* at most TP_MAX_RANK integers */
int to_tensor(PyObject *object, void *tensor); /* (type, layout, dims, strides) */

/* That tuple, with the last `rank` of the tensor's axes. */
PyObject *from_tensor(const tp_tensor *tensor, int rank);

/* An array's memory, which stays valid while it is open. It must not move meanwhile. */
typedef struct {
    DLTensor tensor;
    const char *why_not_out; /* NULL if it may be written */
    int64_t shape[TP_MAX_RANK], strides[TP_MAX_RANK];
    PyObject *exposed; /* the array, or what it exported */
    Py_buffer buffer;
} open_array;

/* Takes any array, or a capsule of DLPack's. False with an exception set. */
bool array_open(PyObject *given, open_array *array);
void array_close(open_array *array);

#endif
