#include "tests/kernels/ir/runner.h"

#include <string.h>

buffer buffer_of_bytes(int64_t bytes, buffer_placement placement) {
    return buffer_create(&(tp_tensor){TP_U8, .rank = 3, .dims = {1, 1, bytes}}, placement);
}

static void run_bytecode(const void *bytecode, tpi_program_call *call) {
    tpi_bytecode_run(bytecode, call);
}

program_runner bytecode_runner(const tpi_bytecode *bytecode) {
    return (program_runner){.run = run_bytecode, bytecode, tpi_bytecode_scratch_bytes(bytecode)};
}

void run_program(program_runner runner, const tpi_program *program, const tpi_program_call *header,
                 const tpi_cursor *cursors) {
    const int64_t scratch_bytes = (runner.scratch_bytes + TPI_CACHE_LINE - 1) & -TPI_CACHE_LINE;
    buffer memory =
        buffer_of_bytes(tpi_program_scratch_offset(program) + scratch_bytes, AGAINST_END);
    tpi_program_call *call = (tpi_program_call *)memory.data;
    memcpy(call->counts, header->counts, sizeof call->counts);
    call->is_nontemporal = header->is_nontemporal;
    for (int c = 0; c < program->cursor_count; c++) {
        call->cursors[c].at = cursors[c].at;
        memcpy(call->cursors[c].strides, cursors[c].strides, sizeof cursors[c].strides);
    }
    if (runner.entry) {
        runner.entry(call);
    } else {
        runner.run(runner.context, call);
    }
    buffer_destroy(&memory);
}
