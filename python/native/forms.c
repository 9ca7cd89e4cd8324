/* The forms of arrays: all but their memory. As bytes, they are the plan cache's cheap keys. */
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

PyMethodDef form_functions[] = {{"describe_array", describe_array, METH_O, NULL},
                                {"forms_of", forms_of, METH_O, NULL},
                                {"describe_forms", describe_forms, METH_O, NULL},
                                {0}};
