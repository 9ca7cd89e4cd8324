/* Between Python's tuples and integers, and the header's types. */
#include "python/native/native.h"

int to_graph(PyObject *object, void *graph) {
    return (*(tp_graph **)graph = PyCapsule_GetPointer(object, GRAPH_CAPSULE)) != NULL;
}

int to_value(PyObject *object, void *value) {
    ((tp_value *)value)->id = PyLong_AsUnsignedLongLong(object);
    return !PyErr_Occurred();
}

int to_axes(PyObject *object, void *axes) {
    const Py_ssize_t count = PyTuple_Size(object);
    if (count > TP_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "%zd axes are too many; the most is %d", count, TP_MAX_RANK);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        ((int64_t *)axes)[i] = PyLong_AsLongLong(PyTuple_GetItem(object, i));
    return !PyErr_Occurred();
}

int to_tensor(PyObject *object, void *tensor) {
    tp_tensor *to = tensor;
    PyObject *dims;
    *to = (tp_tensor){0};
    if (!PyArg_ParseTuple(object, "iiOO&", &to->type, &to->layout, &dims, to_axes, to->strides) ||
        !to_axes(dims, to->dims))
        return false;
    to->rank = (int)PyTuple_Size(dims);
    return true;
}

static PyObject *from_axes(const int64_t *axes, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(axes[i]);
        if (!number || PyTuple_SetItem(tuple, i, number)) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *from_tensor(const tp_tensor *tensor, int rank) {
    const int first = tensor->rank - rank;
    return Py_BuildValue(
        "iiNN", tensor->type, tensor->layout, from_axes(tensor->dims + first, rank),
        from_axes(tensor->strides + first, tensor->layout == TP_STRIDED ? rank : 0));
}
