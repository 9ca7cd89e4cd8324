/* The calls that build a graph. */
#include "python/native/native.h"

#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *arguments)
/* Every call takes the graph first. */
#define PARSE(format, ...)                                                                         \
    tp_graph *graph;                                                                               \
    if (!PyArg_ParseTuple(arguments, "O&" format, to_graph, &graph, __VA_ARGS__)) return NULL

/* To describe no value is to ask for the graph's error. */
static PyObject *made(const tp_graph *graph, tp_value value) {
    if (value.id) return PyLong_FromUnsignedLongLong(value.id);
    return raise_status(tp_describe(graph, value, &(tp_tensor){0}));
}

static int to_spatial(PyObject *object, void *spatial) {
    int64_t axes[TP_MAX_RANK] = {0};
    if (!to_axes(object, axes)) return false;
    memcpy(spatial, axes, TP_MAX_SPATIAL * sizeof *axes);
    return true;
}

/* A double comes as its bytes, under which a NaN equals itself and the two zeros differ. */
static int to_double(PyObject *object, void *number) {
    if (PyBytes_Size(object) == sizeof(double)) {
        memcpy(number, PyBytes_AsString(object), sizeof(double));
        return true;
    }
    PyErr_SetString(PyExc_TypeError, "expected the bytes of a double");
    return false;
}

/* The footprint is borrowed from the tuple. Python has checked that it has a byte for each tap. */
static int to_pooling(PyObject *object, void *pooling) {
    tp_pooling *to = pooling;
    *to = (tp_pooling){0};
    int ceil_mode;
    long long divisor, min_count;
    PyObject *footprint;
    if (!PyArg_ParseTuple(object, "iO&O&O&O&O&piiiO&LfLiO&S", &to->kind, to_spatial, to->kernel,
                          to_spatial, to->stride, to_spatial, to->dilation, to_spatial,
                          to->pad_begin, to_spatial, to->pad_end, &ceil_mode, &to->nan, &to->type,
                          &to->window_rule, to_spatial, to->output_size, &divisor, &to->p,
                          &min_count, &to->border, to_double, &to->border_value, &footprint))
        return false;
    to->ceil_mode = ceil_mode, to->divisor = divisor, to->min_count = min_count;
    if (PyBytes_Size(footprint)) to->footprint = (const uint8_t *)PyBytes_AsString(footprint);
    return true;
}

static void destroy_graph(PyObject *capsule) {
    tp_graph_destroy(PyCapsule_GetPointer(capsule, GRAPH_CAPSULE));
}

static PyObject *graph_create(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    tp_graph *graph;
    const tp_status status = tp_graph_create(&graph);
    if (status) return raise_status(status);
    PyObject *capsule = PyCapsule_New(graph, GRAPH_CAPSULE, destroy_graph);
    if (!capsule) tp_graph_destroy(graph);
    return capsule;
}

FUNCTION(describe) {
    tp_value value;
    PARSE("O&", to_value, &value);
    tp_tensor tensor;
    const tp_status status = tp_describe(graph, value, &tensor);
    return status ? raise_status(status) : from_tensor(&tensor, tensor.rank);
}

FUNCTION(input) {
    tp_tensor tensor;
    PARSE("O&", to_tensor, &tensor);
    return made(graph, tp_input(graph, &tensor));
}

FUNCTION(output) {
    tp_value value;
    tp_tensor as;
    PARSE("O&O&", to_value, &value, to_tensor, &as);
    return made(graph, tp_output(graph, value, &as));
}

FUNCTION(name) {
    tp_value value;
    const char *text;
    PARSE("O&s", to_value, &value, &text);
    return made(graph, tp_name(graph, value, text));
}

FUNCTION(pool) {
    tp_value src;
    tp_pooling pooling;
    PARSE("O&O&", to_value, &src, to_pooling, &pooling);
    return made(graph, tp_pool(graph, src, &pooling));
}

FUNCTION(pool_with_indices) {
    tp_value src, indices;
    tp_pooling pooling;
    tp_index_format format;
    PARSE("O&O&i", to_value, &src, to_pooling, &pooling, &format);
    PyObject *values = made(graph, tp_pool_with_indices(graph, src, &pooling, format, &indices));
    return values ? Py_BuildValue("NK", values, (unsigned long long)indices.id) : NULL;
}

FUNCTION(correlate) {
    tp_value src, weights;
    tp_pooling window;
    PARSE("O&O&O&", to_value, &src, to_value, &weights, to_pooling, &window);
    return made(graph, tp_correlate(graph, src, weights, &window));
}

FUNCTION(pad) {
    tp_value src;
    tp_padding padding = {0};
    int64_t borders[TP_MAX_SPATIAL];
    PARSE("O&O&O&O&O&", to_value, &src, to_spatial, padding.pad_begin, to_spatial, padding.pad_end,
          to_spatial, borders, to_double, &padding.border_value);
    for (int axis = 0; axis < TP_MAX_SPATIAL; axis++)
        padding.border[axis] = (tp_border)borders[axis];
    return made(graph, tp_pad(graph, src, &padding));
}

FUNCTION(reduce) {
    tp_value src;
    tp_reduction reduction;
    unsigned axes;
    tp_type type;
    PARSE("O&iIi", to_value, &src, &reduction, &axes, &type);
    return made(graph, tp_reduce(graph, src, reduction, axes, type));
}

FUNCTION(pool_backward) {
    tp_value grad, indices;
    tp_index_format format;
    tp_tensor src;
    tp_pooling pooling;
    PARSE("O&O&iO&O&", to_value, &grad, to_value, &indices, &format, to_tensor, &src, to_pooling,
          &pooling);
    return made(graph, tp_pool_backward(graph, grad, indices, format, &src, &pooling));
}

FUNCTION(unpool) {
    tp_value values, indices;
    tp_index_format format;
    tp_tensor dst;
    PyObject *given;
    PARSE("O&O&iO&O", to_value, &values, to_value, &indices, &format, to_tensor, &dst, &given);
    tp_pooling pooling;
    if (given != Py_None && !to_pooling(given, &pooling)) return NULL;
    return made(
        graph, tp_unpool(graph, values, indices, format, &dst, given == Py_None ? NULL : &pooling));
}

FUNCTION(eltwise) {
    tp_value src;
    tp_eltwise_op op;
    float alpha, beta;
    PARSE("O&iff", to_value, &src, &op, &alpha, &beta);
    return made(graph, tp_eltwise(graph, src, op, alpha, beta));
}

FUNCTION(binary) {
    tp_value a, b;
    tp_binary_op op;
    PARSE("O&O&i", to_value, &a, to_value, &b, &op);
    return made(graph, tp_binary(graph, a, b, op));
}

FUNCTION(where) {
    tp_value condition, a, b;
    PARSE("O&O&O&", to_value, &condition, to_value, &a, to_value, &b);
    return made(graph, tp_select(graph, condition, a, b));
}

FUNCTION(convert) {
    tp_value src;
    tp_type type;
    int saturate;
    PARSE("O&ip", to_value, &src, &type, &saturate);
    return made(graph, tp_convert(graph, src, type, (tp_overflow)saturate));
}

FUNCTION(quantize) {
    tp_value src, scale, zero_point;
    tp_type type;
    PARSE("iO&O&O&", &type, to_value, &src, to_value, &scale, to_value, &zero_point);
    return made(graph, tp_quantize(graph, src, scale, zero_point, type));
}

FUNCTION(dequantize) {
    tp_value src, scale, zero_point;
    PARSE("O&O&O&", to_value, &src, to_value, &scale, to_value, &zero_point);
    return made(graph, tp_dequantize(graph, src, scale, zero_point));
}

FUNCTION(slice) {
    tp_value src;
    int axis;
    long long begin, end;
    PARSE("O&iLL", to_value, &src, &axis, &begin, &end);
    return made(graph, tp_slice(graph, src, axis, begin, end));
}

FUNCTION(permute) {
    tp_value src;
    int64_t axes[TP_MAX_RANK] = {0};
    PARSE("O&O&", to_value, &src, to_axes, axes);
    int order[TP_MAX_RANK];
    for (int axis = 0; axis < TP_MAX_RANK; axis++) order[axis] = (int)axes[axis];
    return made(graph, tp_permute(graph, src, order));
}

FUNCTION(reshape) {
    tp_value src;
    int rank;
    int64_t dims[TP_MAX_RANK] = {0};
    PARSE("O&iO&", to_value, &src, &rank, to_axes, dims);
    return made(graph, tp_reshape(graph, src, rank, dims));
}

FUNCTION(halo) {
    tp_value value, input;
    PARSE("O&O&", to_value, &value, to_value, &input);
    tp_halo_info found;
    const tp_status status = tp_halo(graph, value, input, &found);
    if (status) return raise_status(status);
    PyObject *axes = PyTuple_New(TP_MAX_RANK);
    for (int i = 0; axes && i < TP_MAX_RANK; i++) {
        PyObject *row = Py_BuildValue("LLLiii", (long long)found.before[i],
                                      (long long)found.after[i], (long long)found.stride[i],
                                      found.axis[i], found.wraps[i], found.is_whole[i]);
        if (!row || PyTuple_SetItem(axes, i, row)) Py_CLEAR(axes);
    }
    return axes;
}

/* Lists of values come as arrays of their ids, from the array module. */
#define VALUES(buffer) ((tp_value *)(buffer).buf)
#define COUNT(buffer) ((size_t)(buffer).len / sizeof(tp_value))

FUNCTION(concat) {
    Py_buffer parts;
    int axis;
    PARSE("y*i", &parts, &axis);
    const tp_value whole = tp_concat(graph, VALUES(parts), COUNT(parts), axis);
    PyBuffer_Release(&parts);
    return made(graph, whole);
}

FUNCTION(gradients) {
    Py_buffer outputs, seeds, inputs, found;
    tp_graph *backward = NULL;
    int saving = TP_SAVE_ALL;
    PARSE("y*y*y*w*|O&i", &outputs, &seeds, &inputs, &found, to_graph, &backward, &saving);
    const tp_gradient_request request = {.outputs = VALUES(outputs),
                                         .output_gradients = VALUES(seeds),
                                         .output_count = COUNT(outputs),
                                         .inputs = VALUES(inputs),
                                         .input_count = COUNT(inputs),
                                         .backward = backward,
                                         .saving = (uint64_t)saving};
    const tp_status status = tp_gradients(graph, &request, VALUES(found));
    PyBuffer_Release(&outputs), PyBuffer_Release(&seeds);
    PyBuffer_Release(&inputs), PyBuffer_Release(&found);
    return status ? raise_status(status) : Py_NewRef(Py_None);
}

static PyObject *saved_values(PyObject *Py_UNUSED(module), PyObject *capsule) {
    tp_graph *graph;
    if (!to_graph(capsule, &graph)) return NULL;
    size_t count;
    const tp_status status = tp_saved_values(graph, NULL, 0, &count);
    if (status) return raise_status(status);
    tp_saved_value *saved = PyMem_Calloc(count, sizeof *saved);
    if (!saved) return PyErr_NoMemory();
    (void)tp_saved_values(graph, saved, count, &count);
    PyObject *pairs = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; pairs && i < count; i++) {
        PyObject *pair = Py_BuildValue("KK", (unsigned long long)saved[i].forward.id,
                                       (unsigned long long)saved[i].backward.id);
        if (!pair || PyTuple_SetItem(pairs, (Py_ssize_t)i, pair)) Py_CLEAR(pairs);
    }
    PyMem_Free(saved);
    return pairs;
}

#define ENTRY(function)                                                                            \
    { #function, function, METH_VARARGS, NULL }

PyMethodDef builder_functions[] = {{"graph_create", graph_create, METH_NOARGS, NULL},
                                   ENTRY(describe),
                                   ENTRY(input),
                                   ENTRY(output),
                                   ENTRY(name),
                                   ENTRY(pool),
                                   ENTRY(pool_with_indices),
                                   ENTRY(correlate),
                                   ENTRY(pad),
                                   ENTRY(reduce),
                                   ENTRY(pool_backward),
                                   ENTRY(unpool),
                                   ENTRY(eltwise),
                                   ENTRY(binary),
                                   ENTRY(where),
                                   ENTRY(convert),
                                   ENTRY(quantize),
                                   ENTRY(dequantize),
                                   ENTRY(slice),
                                   ENTRY(permute),
                                   ENTRY(reshape),
                                   ENTRY(halo),
                                   ENTRY(concat),
                                   ENTRY(gradients),
                                   {"saved_values", saved_values, METH_O, NULL},
                                   {0}};
