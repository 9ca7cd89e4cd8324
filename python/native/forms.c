/* The plan cache's cheap keys: the forms of arrays, which are all but their memory, and options. */
#include "python/native/native.h"

typedef struct {
    DLDevice device;
    DLDataType dtype;
    int32_t ndim;
    int64_t has_strides; /* wide, so that the struct has no padding */
    int64_t shape[TP_MAX_RANK], strides[TP_MAX_RANK];
} form;

static bool read_form(PyObject *given, form *found) {
    open_array array;
    if (!array_open(given, &array)) return false;
    const DLTensor *dl = &array.tensor;
    *found = (form){.device = dl->device,
                    .dtype = dl->dtype,
                    .ndim = dl->ndim,
                    .has_strides = dl->strides != NULL};
    for (int axis = 0; axis < dl->ndim && axis < TP_MAX_RANK; axis++) {
        found->shape[axis] = dl->shape[axis];
        if (dl->strides) found->strides[axis] = dl->strides[axis];
    }
    array_close(&array);
    return true;
}

static PyObject *describe_form(form *given) {
    const DLTensor dl = {.device = given->device,
                         .dtype = given->dtype,
                         .ndim = given->ndim,
                         .shape = given->shape,
                         .strides = given->has_strides ? given->strides : NULL};
    tp_tensor tensor;
    const tp_status status = tp_dlpack_describe(&dl, 0, &tensor);
    return status ? raise_status(status) : from_tensor(&tensor, dl.ndim);
}

static PyObject *describe_array(PyObject *Py_UNUSED(module), PyObject *array) {
    form found;
    return read_form(array, &found) ? describe_form(&found) : NULL;
}

static PyObject *forms_of(PyObject *Py_UNUSED(module), PyObject *arrays) {
    const Py_ssize_t count = PyTuple_Size(arrays), size = sizeof(form);
    PyObject *forms = PyBytes_FromStringAndSize(NULL, count * size);
    for (Py_ssize_t i = 0; forms && i < count; i++) {
        form found;
        if (read_form(PyTuple_GetItem(arrays, i), &found)) {
            memcpy(PyBytes_AsString(forms) + i * size, &found, sizeof found);
        } else {
            Py_CLEAR(forms);
        }
    }
    return forms;
}

static PyObject *describe_forms(PyObject *Py_UNUSED(module), PyObject *forms) {
    const Py_ssize_t size = sizeof(form), count = PyBytes_Size(forms) / size;
    PyObject *tensors = PyErr_Occurred() ? NULL : PyTuple_New(count);
    for (Py_ssize_t i = 0; tensors && i < count; i++) {
        form next;
        memcpy(&next, PyBytes_AsString(forms) + i * size, sizeof next);
        PyObject *tensor = describe_form(&next);
        if (!tensor || PyTuple_SetItem(tensors, i, tensor)) Py_CLEAR(tensors);
    }
    return tensors;
}

/* The depth is bounded, since a list may hold itself. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool holds_only_literals(PyObject *object, int depth) {
    const bool is_tuple = PyTuple_CheckExact(object);
    if (!is_tuple && !PyList_CheckExact(object)) {
        return PyLong_CheckExact(object) || PyBool_Check(object) || object == Py_None ||
               PyFloat_CheckExact(object) || PyUnicode_CheckExact(object);
    }
    const Py_ssize_t count = is_tuple ? PyTuple_Size(object) : PyList_Size(object);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = is_tuple ? PyTuple_GetItem(object, i) : PyList_GetItem(object, i);
        if (depth == 0 || !holds_only_literals(item, depth - 1)) return false;
    }
    return true;
}

static PyObject *is_literal(PyObject *Py_UNUSED(module), PyObject *options) {
    enum { MAX_DEPTH = 3 }; /* the options, their padding, and an axis's pair */
    return PyBool_FromLong(holds_only_literals(options, MAX_DEPTH));
}

PyMethodDef form_functions[] = {{"describe_array", describe_array, METH_O, NULL},
                                {"forms_of", forms_of, METH_O, NULL},
                                {"describe_forms", describe_forms, METH_O, NULL},
                                {"is_literal", is_literal, METH_O, NULL},
                                {0}};
