/* The module, its exceptions, and the tables from which the package takes names and numbers. */
#include "python/native/native.h"

#include "tables/elementwise.h"
#include "tables/types.h"

/* The class in tilepool._errors. */
static const char *exception_name(tp_status status) {
    switch (status) {
    case TP_INVALID_ARGUMENT: return "InvalidArgumentError";
    case TP_UNSUPPORTED: return "UnsupportedError";
    case TP_OUT_OF_MEMORY: return "OutOfMemoryError";
    case TP_OK:
    case TP_KERNEL_FAILED:
    case TP_CANCELLED: break;
    }
    return "Error";
}

static PyObject *errors_module;

PyObject *raise_status(tp_status status) {
    /* A message may end in the middle of a name's character. */
    const char *text = tp_last_error();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    PyObject *class =
        message ? PyObject_GetAttrString(errors_module, exception_name(status)) : NULL;
    if (class) PyErr_SetObject(class, message);
    Py_XDECREF(class);
    Py_XDECREF(message);
    return NULL;
}

/* Takes over the reference to the row, which is NULL if making it has failed. */
static bool add_row(PyObject *table, const char *name, PyObject *row) {
    const bool added = row && PyDict_SetItemString(table, name, row) == 0;
    Py_XDECREF(row);
    return added;
}

/* The module owns the table that this returns. */
static PyObject *add_table(PyObject *module, const char *name) {
    PyObject *table = PyDict_New();
    const bool added = table && PyModule_AddObjectRef(module, name, table) == 0;
    Py_XDECREF(table);
    return added ? table : NULL;
}

static bool add_types(PyObject *module) {
    PyObject *table = add_table(module, "TYPES");
    bool ok = table != NULL;
    TPI_FOR_EACH_TYPE (type) {
        const tpi_type_info *row = tpi_type_info_of(type);
        ok = ok && add_row(table, row->name,
                           Py_BuildValue("isii", type, row->dtype, row->dlpack_code,
                                         tpi_type_is_float(type)));
    }
    return ok;
}

static bool add_eltwise_ops(PyObject *module) {
    PyObject *table = add_table(module, "ELTWISE_OPS");
    bool ok = table != NULL;
    for (int op = 0; ok && op < TPI_ELTWISE_OPS; op++)
        ok = add_row(table, tpi_eltwise_ops[op].name, PyLong_FromLong(op));
    return ok;
}

static bool add_binary_ops(PyObject *module) {
    PyObject *table = add_table(module, "BINARY_OPS");
    bool ok = table != NULL;
    for (int i = 0; ok && i < TPI_BINARY_OPS; i++) {
        const tpi_binary_info *row = &tpi_binary_ops[i];
        ok = add_row(table, row->name, Py_BuildValue("ii", row->op, row->is_commutative));
    }
    return ok;
}

static bool add_layouts(PyObject *module) {
    PyObject *table = add_table(module, "LAYOUTS");
    bool ok = table != NULL;
    for (tp_layout layout = 0; ok && tp_layout_name(layout); layout++)
        ok = add_row(table, tp_layout_name(layout), PyLong_FromLong(layout));
    return ok;
}

static bool add_borders(PyObject *module) {
    PyObject *table = add_table(module, "BORDERS");
    bool ok = table != NULL;
    for (tp_border border = TP_BORDER_CONSTANT; ok && tp_border_name(border); border++)
        ok = add_row(table, tp_border_name(border), PyLong_FromLong(border));
    return ok;
}

#define ADD_ENUMERATOR(name) add_row(table, #name, PyLong_FromLong(name))

static bool add_enumerators(PyObject *module) {
    PyObject *table = add_table(module, "ENUMERATORS");
    return table && ADD_ENUMERATOR(TP_POOL_MAX) && ADD_ENUMERATOR(TP_POOL_AVG_INCLUDE_PAD) &&
           ADD_ENUMERATOR(TP_POOL_AVG_EXCLUDE_PAD) && ADD_ENUMERATOR(TP_POOL_LP) &&
           ADD_ENUMERATOR(TP_POOL_MIN) && ADD_ENUMERATOR(TP_POOL_SUM) &&
           ADD_ENUMERATOR(TP_WINDOW_PADDED) && ADD_ENUMERATOR(TP_WINDOW_SAME_UPPER) &&
           ADD_ENUMERATOR(TP_WINDOW_SAME_LOWER) && ADD_ENUMERATOR(TP_WINDOW_GLOBAL) &&
           ADD_ENUMERATOR(TP_WINDOW_ADAPTIVE) && ADD_ENUMERATOR(TP_INDEX_WINDOW) &&
           ADD_ENUMERATOR(TP_INDEX_PLANE) && ADD_ENUMERATOR(TP_INDEX_TENSOR) &&
           ADD_ENUMERATOR(TP_INDEX_TENSOR_REVERSED) && ADD_ENUMERATOR(TP_REDUCE_SUM) &&
           ADD_ENUMERATOR(TP_REDUCE_MEAN) && ADD_ENUMERATOR(TP_REDUCE_MAX) &&
           ADD_ENUMERATOR(TP_REDUCE_MIN) && ADD_ENUMERATOR(TP_SAVE_BY_COST) &&
           ADD_ENUMERATOR(TP_SAVE_NONE);
}

/* threadpoolctl tells this module by this symbol from others whose file has the same name. */
TP_API extern const char tilepool_native_marker;
const char tilepool_native_marker = 0;

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilepool._native",
                                     .m_size = -1, .m_methods = builder_functions};
    errors_module = PyImport_ImportModule("tilepool._errors");
    PyObject *module = errors_module ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddFunctions(module, array_functions) ||
                   PyModule_AddFunctions(module, form_functions) ||
                   PyModule_AddFunctions(module, plan_functions) ||
                   PyModule_AddFunctions(module, torch_functions) || !add_types(module) ||
                   !add_eltwise_ops(module) || !add_binary_ops(module) || !add_layouts(module) ||
                   !add_borders(module) || !add_enumerators(module) ||
                   PyModule_AddStringConstant(module, "VERSION", tp_version())))
        Py_CLEAR(module);
    return module;
}
