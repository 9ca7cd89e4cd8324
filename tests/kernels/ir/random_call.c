#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/window.h"
#include "tests/kernels/ir/random_program.h"

/* The bytes that a cursor's accesses touch in one row, from the row's address. */
typedef struct {
    int64_t begin, end;
    bool is_stored;
    int64_t alignment; /* that its nontemporal stores need, or 1 */
} extent;

static extent extent_of(const tpi_program *program, int cursor, int64_t columns) {
    extent e = {INT64_MAX, INT64_MIN, false, 1};
    const int64_t last = (columns - program->width) * program->steps[cursor];
    for (int i = 0; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        const tpi_ir_access *access = &in->access;
        if (!tpi_ir_has_access((tpi_ir_op)in->op) || in->op == TPI_IR_prefetch) continue;
        const int64_t size = tpi_ir_element_bytes(access->element);
        const int64_t lanes = in->op == TPI_IR_broadcast ? 1 : access->lanes;
        if (access->cursor != cursor) continue;
        e.begin = tpi_min(e.begin, access->offset);
        e.end = tpi_max(e.end, last + access->offset + lanes * size);
        e.is_stored |= in->op == TPI_IR_store;
        if (access->is_nontemporal) e.alignment = tpi_max(e.alignment, access->lanes * size);
    }
    return e.begin < e.end ? e : (extent){.alignment = 1};
}

static tpi_program_call draw_header(random_source *source, int64_t width) {
    tpi_program_call header = {.is_nontemporal = random_percent(source, 50)};
    const int64_t vectors = random_int(source, 1, RANDOM_PICK(source, int, 2, 4, 12, 40));
    header.counts[0] = vectors * width;
    if (random_percent(source, 60)) header.counts[0] += random_int(source, 0, width - 1);
    for (int level = 1; level < 3; level++)
        header.counts[level] = random_percent(source, 40) ? 1 : random_int(source, 2, 4);
    if (random_percent(source, 3)) header.counts[1] = 1 + 150 / vectors;
    return header;
}

/* Rows that are stored stay apart, and those that are loaded may overlap or repeat. Returns the
 * bytes of the memory, and sets `origin` to where the cursor is in it. */
static int64_t draw_strides(random_source *source, const tpi_program_call *header, extent e,
                            const tpi_cursor *other, tpi_cursor *cursor, int64_t *origin) {
    int64_t bytes = e.end - e.begin;
    *origin = -e.begin;
    for (int level = 0; level < 2; level++) {
        int64_t stride = bytes + RANDOM_PICK(source, int, 0, 0, 1, 4, 100);
        if (!e.is_stored && random_percent(source, 70)) stride = 4 * random_int(source, 0, 40);
        if (header->is_nontemporal) stride = (stride + e.alignment - 1) & -e.alignment;
        if (random_percent(source, 15)) stride = -stride;
        if (!e.is_stored && other && random_percent(source, 50)) stride = other->strides[level];
        cursor->strides[level] = stride;
        const int64_t reach = stride * (header->counts[level + 1] - 1);
        bytes += llabs(reach);
        *origin -= tpi_min(reach, 0);
    }
    return bytes;
}

static void fill(random_source *source, buffer *b) {
    enum { PERIOD = 4 * 251 }; /* drawing every lane of a large buffer would be slow */
    for (size_t at = 0; at < b->bytes && at < PERIOD; at += 4) {
        const uint32_t lane = random_lane(source);
        memcpy(b->data + at, &lane, b->bytes - at < 4 ? b->bytes - at : 4);
    }
    for (size_t at = PERIOD; at < b->bytes; at++) b->data[at] = b->data[at - PERIOD];
    buffer_make_read_only(b);
}

typedef struct {
    buffer memories[2]; /* of each runner; one serves both if it is only loaded */
    bool is_stored;
} cursor_memory;

static buffer_fault first_difference(const cursor_memory *memory, int cursor, const char *origin,
                                     const tpi_program_call *header) {
    buffer_fault fault = {{0}};
    const buffer *expected = &memory->memories[0], *actual = &memory->memories[1];
    if (!memcmp(expected->pages, actual->pages, expected->page_bytes)) return fault;
    size_t at = 0;
    while (expected->pages[at] == actual->pages[at]) at++;
    (void)snprintf(fault.text, sizeof fault.text,
                   "with counts %" PRId64 ", %" PRId64 ", %" PRId64
                   ", byte %td of c%d is 0x%02x, not 0x%02x",
                   header->counts[0], header->counts[1], header->counts[2],
                   (const char *)expected->pages + at - origin, cursor, actual->pages[at],
                   expected->pages[at]);
    return fault;
}

buffer_fault compare_on_random_call(random_source *source, const tpi_program *program,
                                    program_runner expected, program_runner actual) {
    const int count = program->cursor_count;
    tpi_program_call header = draw_header(source, program->width);
    cursor_memory *memory = ref_allocate(count, sizeof *memory);
    tpi_cursor *cursors[] = {ref_allocate(count, sizeof(tpi_cursor)),
                             ref_allocate(count, sizeof(tpi_cursor))};
    for (int c = 0; c < count; c++) {
        const extent e = extent_of(program, c, header.counts[0]);
        const int64_t step = program->steps[c];
        int64_t origin = 0;
        const int64_t bytes = draw_strides(source, &header, e, c ? &cursors[0][c - 1] : NULL,
                                           &cursors[0][c], &origin);
        if ((step * program->width | step * header.counts[0] | origin) % e.alignment)
            header.is_nontemporal = false;
        const bool is_aligned = header.is_nontemporal && e.alignment > 1;
        const buffer_placement placement =
            is_aligned || random_percent(source, 40) ? AGAINST_START : AGAINST_END;
        buffer *memories = memory[c].memories;
        memory[c].is_stored = e.is_stored;
        memories[0] = buffer_of_bytes(bytes, placement);
        if (!e.is_stored) fill(source, &memories[0]);
        memories[1] = e.is_stored ? buffer_of_bytes(bytes, placement) : memories[0];
        cursors[1][c] = cursors[0][c];
        for (int side = 0; side < 2; side++)
            cursors[side][c].at = (char *)memories[side].data + origin;
    }
    run_program(expected, program, &header, cursors[0]);
    run_program(actual, program, &header, cursors[1]);
    buffer_fault fault = {{0}};
    for (int c = 0; c < count; c++) {
        if (memory[c].is_stored && !fault.text[0])
            fault = first_difference(&memory[c], c, cursors[0][c].at, &header);
        if (memory[c].is_stored) buffer_destroy(&memory[c].memories[1]);
        buffer_destroy(&memory[c].memories[0]);
    }
    free(memory);
    free(cursors[0]);
    free(cursors[1]);
    return fault;
}
