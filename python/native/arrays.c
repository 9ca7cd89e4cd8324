/* Arrays, by the buffer protocol or as DLPack's capsules. */
#include "python/native/native.h"

#include "tables/types.h"

enum { IS_READ_ONLY = 1, IS_A_COPY = 2, CACHE_LINE = 64 };

static const char read_only[] = "out is read-only";

/* Set by tilepool._arrays as it loads. */
static struct {
    PyObject *array_type, *type_codes, *expose, *dtype_name;
} numpy;

/* The capsule is borrowed, not consumed: its own destructor frees the tensor. */
static bool open_capsule(PyObject *capsule, open_array *array) {
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, "dltensor");
        if (managed) array->tensor = managed->dl_tensor;
        array->why_not_out = "out may be read-only, since DLPack before 1.0 cannot say; pass a "
                             "NumPy array or a writable memoryview";
        return managed != NULL;
    }
    const DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->major != 1) {
        PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", managed->major);
        return false;
    }
    array->tensor = managed->dl_tensor;
    if (managed->flags & IS_A_COPY) array->why_not_out = "out exports only a copy of its memory";
    if (managed->flags & IS_READ_ONLY) array->why_not_out = read_only;
    return true;
}

/* DLPack's code for a format of the struct module, or -1. */
static int type_code(const char *format) {
    if (*format && strchr(PY_LITTLE_ENDIAN ? "@=<" : "@=>!", *format)) format++;
    if (!format[0] || format[1]) return -1;
    if (strchr("efd", *format)) return kDLFloat;
    if (strchr("bhilq", *format)) return kDLInt;
    if (*format == '?') return TPI_DL_BOOL;
    return strchr("BHILQ", *format) ? kDLUInt : -1;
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
        PyErr_Format(PyExc_ValueError, "the stride of axis %d is no whole number of elements",
                     axis);
        return false;
    }
    if (buffer->readonly) array->why_not_out = read_only;
    array->tensor = (DLTensor){.data = buffer->buf,
                               .device = {kDLCPU, 0},
                               .ndim = buffer->ndim,
                               .dtype = {(uint8_t)code, (uint8_t)(8 * buffer->itemsize), 1},
                               .shape = array->shape,
                               .strides = buffer->strides ? array->strides : NULL};
    return true;
}

/* A NumPy array of a known dtype needs no format, which is slow to make and which ml_dtypes' types
 * lack. Returns DLPack's code for it, or -1. */
static long numpy_type_code(PyObject *array) {
    if ((PyObject *)Py_TYPE(array) != numpy.array_type) return -1;
    PyObject *dtype = PyObject_GetAttr(array, numpy.dtype_name);
    PyObject *code = dtype ? PyDict_GetItem(numpy.type_codes, dtype) : NULL;
    Py_XDECREF(dtype);
    return code ? PyLong_AsLong(code) : -1;
}

static bool open_exposed(open_array *array) {
    if (PyCapsule_CheckExact(array->exposed)) return open_capsule(array->exposed, array);
    const long code = numpy_type_code(array->exposed);
    const int wanted = code < 0 ? PyBUF_RECORDS_RO : PyBUF_STRIDED_RO;
    return !PyObject_GetBuffer(array->exposed, &array->buffer, wanted) && read_buffer(array, code);
}

bool array_open(PyObject *given, open_array *array) {
    array->buffer.obj = NULL;
    array->why_not_out = NULL;
    const bool is_ready =
        (PyObject *)Py_TYPE(given) == numpy.array_type || PyCapsule_CheckExact(given);
    array->exposed =
        is_ready ? Py_NewRef(given) : PyObject_CallFunctionObjArgs(numpy.expose, given, NULL);
    if (array->exposed && open_exposed(array)) return true;
    array_close(array);
    return false;
}

void array_close(open_array *array) {
    PyBuffer_Release(&array->buffer);
    Py_XDECREF(array->exposed);
}

static PyObject *learn_arrays(PyObject *module, PyObject *arguments) {
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OOO", &numpy.array_type, &numpy.type_codes, &numpy.expose))
        return NULL;
    Py_INCREF(arguments); /* which keeps them for good */
    numpy.dtype_name = PyUnicode_InternFromString("dtype");
    return numpy.dtype_name ? Py_NewRef(Py_None) : NULL;
}

static PyObject *aligned_offset(PyObject *module, PyObject *bytes) {
    (void)module;
    Py_buffer buffer;
    if (PyObject_GetBuffer(bytes, &buffer, PyBUF_SIMPLE)) return NULL;
    const size_t offset = -(uintptr_t)buffer.buf % CACHE_LINE;
    PyBuffer_Release(&buffer);
    return PyLong_FromSize_t(offset);
}

PyMethodDef array_functions[] = {{"learn_arrays", learn_arrays, METH_VARARGS, NULL},
                                 {"aligned_offset", aligned_offset, METH_O, NULL},
                                 {0}};
