/* Arrays, by the buffer protocol or as DLPack's capsules. */
#include "python/native/native.h"

/* DLPack 1's DLManagedTensorVersioned, which older headers lack. */
typedef struct {
    uint32_t major, minor;
    void *manager, (*deleter)(void *);
    uint64_t flags;
    DLTensor tensor;
} versioned_tensor;

enum { IS_READ_ONLY = 1, IS_A_COPY = 2, DL_BOOL = 6, CACHE_LINE = 64 };

/* The capsule is borrowed, not consumed: its own destructor frees the tensor. */
static bool open_capsule(PyObject *capsule, open_array *array) {
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, "dltensor");
        if (managed) array->tensor = managed->dl_tensor;
        return managed != NULL;
    }
    const versioned_tensor *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->major != 1) {
        PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", managed->major);
        return false;
    }
    array->tensor = managed->tensor;
    array->is_read_only = managed->flags & (IS_READ_ONLY | IS_A_COPY);
    return true;
}

/* DLPack's code for a format of the struct module, or -1. */
static int type_code(const char *format) {
    if (*format && strchr(PY_LITTLE_ENDIAN ? "@=<" : "@=>!", *format)) format++;
    if (!format[0] || format[1]) return -1;
    if (strchr("efd", *format)) return kDLFloat;
    if (strchr("bhilq", *format)) return kDLInt;
    if (strchr("BHILQ", *format)) return kDLUInt;
    return *format == '?' ? DL_BOOL : -1;
}

static bool read_buffer(open_array *array, long code) {
    const Py_buffer *buffer = &array->buffer;
    const char *format = buffer->format ? buffer->format : "B";
    if (code < 0) code = type_code(format);
    if (code < 0) {
        PyErr_Format(PyExc_TypeError, "elements of format '%s' are not supported", format);
        return false;
    }
    for (int axis = 0; axis < buffer->ndim && axis < TP_MAX_RANK; axis++) {
        array->shape[axis] = buffer->shape[axis];
        if (!buffer->strides) continue;
        array->strides[axis] = buffer->strides[axis] / buffer->itemsize;
        if (buffer->strides[axis] % buffer->itemsize == 0 || buffer->shape[axis] < 2) continue;
        PyErr_Format(PyExc_ValueError, "the stride of axis %d is no whole number of elements", axis);
        return false;
    }
    array->is_read_only = buffer->readonly;
    array->tensor = (DLTensor){.data = buffer->buf,
                               .device = {kDLCPU, 0},
                               .ndim = buffer->ndim,
                               .dtype = {(uint8_t)code, (uint8_t)(8 * buffer->itemsize), 1},
                               .shape = array->shape,
                               .strides = buffer->strides ? array->strides : NULL};
    return true;
}

bool array_open(PyObject *exposed, open_array *array) {
    array->buffer.obj = NULL;
    array->is_read_only = false;
    if (PyCapsule_CheckExact(exposed)) return open_capsule(exposed, array);
    long code = -1;
    if (PyTuple_CheckExact(exposed) && !PyArg_ParseTuple(exposed, "Ol", &exposed, &code))
        return false;
    if (PyObject_GetBuffer(exposed, &array->buffer, PyBUF_RECORDS_RO)) return false;
    if (read_buffer(array, code)) return true;
    array_close(array);
    return false;
}

void array_close(open_array *array) { PyBuffer_Release(&array->buffer); }

static PyObject *describe_array(PyObject *module, PyObject *exposed) {
    (void)module;
    open_array array;
    if (!array_open(exposed, &array)) return NULL;
    tp_tensor tensor;
    const tp_status status = tp_dlpack_describe(&array.tensor, 0, &tensor);
    array_close(&array);
    return status ? raise_status(status) : from_tensor(&tensor, array.tensor.ndim);
}

static PyObject *aligned_offset(PyObject *module, PyObject *bytes) {
    (void)module;
    Py_buffer buffer;
    if (PyObject_GetBuffer(bytes, &buffer, PyBUF_SIMPLE)) return NULL;
    const size_t offset = -(uintptr_t)buffer.buf % CACHE_LINE;
    PyBuffer_Release(&buffer);
    return PyLong_FromSize_t(offset);
}

PyMethodDef array_functions[] = {{"describe_array", describe_array, METH_O, NULL},
                                 {"aligned_offset", aligned_offset, METH_O, NULL},
                                 {0}};
