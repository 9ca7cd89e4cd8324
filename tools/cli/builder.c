#include "tools/cli/builder.h"

#include "tools/cli/fail.h"

tp_tensor describe(const builder *b, tp_value value) {
    tp_tensor tensor;
    check(tp_describe(b->graph, value, &tensor));
    return tensor;
}

tp_value bind_value(const builder *b, tp_value value, const array *contents) {
    const tp_tensor tensor = describe(b, value);
    job *work = b->work;
    work->is_mapped[work->binding_count] = contents && contents->is_mapped;
    work->bindings[work->binding_count++] = (tp_binding){.value = value,
                                                         .data = contents ? contents->data : NULL,
                                                         .bytes = tp_tensor_bytes(&tensor)};
    return value;
}
