/* The module, and its exceptions. */
#include "python/native/native.h"

static PyObject *exceptions[TP_KERNEL_FAILED + 1];

PyObject *raise_status(tp_status status) {
    /* A message may end in the middle of a name's character. */
    const char *text = tp_last_error();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    if (message) PyErr_SetObject(exceptions[status], message);
    Py_XDECREF(message);
    return NULL;
}

static bool import_exceptions(void) {
    static const char *const names[] = {"Error", "InvalidArgumentError", "UnsupportedError",
                                        "OutOfMemoryError", "Error"};
    PyObject *errors = PyImport_ImportModule("tilepool._errors");
    bool found = errors != NULL;
    for (int status = TP_OK; found && status <= TP_KERNEL_FAILED; status++) {
        exceptions[status] = PyObject_GetAttrString(errors, names[status]);
        found = exceptions[status] != NULL;
    }
    Py_XDECREF(errors);
    return found;
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilepool._native",
                                     .m_size = -1, .m_methods = builder_functions};
    PyObject *module = import_exceptions() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddFunctions(module, array_functions) ||
                   PyModule_AddFunctions(module, form_functions) ||
                   PyModule_AddFunctions(module, plan_functions) ||
                   PyModule_AddFunctions(module, torch_functions) ||
                   PyModule_AddStringConstant(module, "VERSION", tp_version())))
        Py_CLEAR(module);
    return module;
}
