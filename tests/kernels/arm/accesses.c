/* In the texts, $v is the number of the vector, and $x is the base register. */
#include <string.h>

#include "tests/kernels/arm/cases.h"

typedef struct {
    tpi_ir_op op; /* TPI_IR_constant stands for load_constant */
    tpi_ir_element element;
    int lane_bytes, lanes;
    int32_t offset;
    const char *text;
} access_case;

static void list_case(listing *out, access_case c) {
    static const int registers[][2] = {{0, 28}, {29, 0}, {13, 7}};
    const tpi_backend *backend = out->code.backend;
    for (size_t r = 0; r < TPI_COUNT(registers); r++) {
        const int vector = registers[r][0];
        const tpi_address address = {registers[r][1], TPI_NO_REGISTER, 1, c.offset};
        const tpi_ir_access access = {.element = (uint8_t)c.element,
                                      .lane_bytes = (uint8_t)c.lane_bytes,
                                      .lanes = (uint8_t)c.lanes};
        if (c.op == TPI_IR_constant) {
            backend->load_constant(&out->code, vector, address);
        } else {
            backend->access(&out->code, c.op, &access, vector, address);
        }
        define(out, 'v', "%d", vector), define(out, 'x', "x%d", address.base);
        expect(out, "%s", c.text);
    }
}

#define CASE(op, element, lane_bytes, lanes, offset, text)                                         \
    list_case(out, (access_case){TPI_IR_##op, TPI_IR_##element, lane_bytes, lanes, offset, text})

static void list_prefetches(listing *out) {
    CASE(prefetch, U8, 0, 0, 0, "prfm pldl2keep, [$x]");
    CASE(prefetch, U8, 0, 0, 32760, "prfm pldl2keep, [$x, #32760]");
    CASE(prefetch, U8, 0, 0, -64, "prfum pldl2keep, [$x, #-64]");
    CASE(prefetch, U8, 0, 0, 2049, "movz x16, #0x801; prfm pldl2keep, [$x, x16]");
}

static void list_neon_loads(listing *out) {
    CASE(load, I32, 4, 4, 0, "ldr q$v, [$x]");
    CASE(load, I32, 4, 4, 65520, "ldr q$v, [$x, #65520]");
    CASE(load, I32, 4, 4, 255, "ldur q$v, [$x, #255]");
    CASE(load, I32, 4, 4, -256, "ldur q$v, [$x, #-256]");
    CASE(load, I32, 4, 4, 257, "movz x16, #0x101; ldr q$v, [$x, x16]");
    CASE(load, I32, 4, 4, -257, "movn x16, #0x100; ldr q$v, [$x, x16]");
    CASE(load, I32, 4, 4, 65536, "movz x16, #0x0; movk x16, #0x1, lsl #16; ldr q$v, [$x, x16]");
    CASE(load, I32, 4, 4, INT32_MIN,
         "movn x16, #0xffff; movk x16, #0x8000, lsl #16; ldr q$v, [$x, x16]");
    CASE(load, I32, 4, 3, 4, "ldur d$v, [$x, #4]; ldr s31, [$x, #12]; ins v$v.s[2], v31.s[0]");
    CASE(load, I32, 4, 1, 16380, "ldr s$v, [$x, #16380]");
    CASE(load, S8, 1, 16, 16, "ldr q$v, [$x, #16]");
    CASE(load, U8, 1, 15, 0,
         "ldr d$v, [$x]; ldr s31, [$x, #8]; ins v$v.s[2], v31.s[0]; ldr h31, [$x, #12]; "
         "ins v$v.h[6], v31.h[0]; ldr b31, [$x, #14]; ins v$v.b[14], v31.b[0]");
    CASE(load, U8, 1, 5, 4092,
         "ldr s$v, [$x, #4092]; movz x16, #0x1000; ldr b31, [$x, x16]; ins v$v.b[4], v31.b[0]");
    CASE(load, U8, 2, 8, 8, "ldr d$v, [$x, #8]; ushll v$v.8h, v$v.8b, #0");
    CASE(load, S8, 2, 1, -1, "ldur b$v, [$x, #-1]; sshll v$v.8h, v$v.8b, #0");
    CASE(load, U8, 4, 4, 0, "ldr s$v, [$x]; ushll v$v.8h, v$v.8b, #0; ushll v$v.4s, v$v.4h, #0");
    CASE(load, S8, 4, 2, 1,
         "ldur h$v, [$x, #1]; sshll v$v.8h, v$v.8b, #0; sshll v$v.4s, v$v.4h, #0");
    CASE(load, S16, 2, 8, 0, "ldr q$v, [$x]");
    CASE(load, U16, 4, 4, 0, "ldr d$v, [$x]; ushll v$v.4s, v$v.4h, #0");
    CASE(load, S16, 4, 4, 0, "ldr d$v, [$x]; sshll v$v.4s, v$v.4h, #0");
    CASE(load, F16, 4, 3, 0,
         "ldr s$v, [$x]; ldr h31, [$x, #4]; ins v$v.h[2], v31.h[0]; fcvtl v$v.4s, v$v.4h");
}

static void list_neon_stores(listing *out) {
    CASE(store, I32, 4, 4, 65520, "str q$v, [$x, #65520]");
    CASE(store, I32, 4, 4, 4, "stur q$v, [$x, #4]");
    CASE(store, I32, 4, 4, 452, "movz x16, #0x1c4; str q$v, [$x, x16]");
    CASE(store, I32, 4, 3, -8,
         "stur d$v, [$x, #-8]; ext v31.16b, v$v.16b, v$v.16b, #8; str s31, [$x]");
    CASE(store, U8, 1, 15, 0,
         "str d$v, [$x]; ext v31.16b, v$v.16b, v$v.16b, #8; str s31, [$x, #8]; "
         "ext v31.16b, v31.16b, v31.16b, #4; str h31, [$x, #12]; "
         "ext v31.16b, v31.16b, v31.16b, #2; str b31, [$x, #14]");
    CASE(store, U8, 4, 4, 0, "xtn v31.4h, v$v.4s; xtn v31.8b, v31.8h; str s31, [$x]");
    CASE(store, S8, 4, 1, 4095, "xtn v31.4h, v$v.4s; xtn v31.8b, v31.8h; str b31, [$x, #4095]");
    CASE(store, U16, 2, 8, 0, "str q$v, [$x]");
    CASE(store, U8, 2, 8, 0, "xtn v31.8b, v$v.8h; str d31, [$x]");
    CASE(store, S16, 4, 4, 0, "xtn v31.4h, v$v.4s; str d31, [$x]");
    CASE(store, F16, 4, 1, 8190, "fcvtn v31.4h, v$v.4s; str h31, [$x, #8190]");
}

void list_neon_accesses(listing *out) {
    list_neon_loads(out), list_neon_stores(out), list_prefetches(out);
    CASE(constant, I32, 4, 4, 4080, "ldr q$v, [$x, #4080]");
    CASE(broadcast, I32, 4, 4, 0, "ld1r {v$v.4s}, [$x]");
    CASE(broadcast, I32, 4, 4, 4, "add x16, $x, #0x4; ld1r {v$v.4s}, [x16]");
    CASE(broadcast, I32, 4, 4, INT32_MAX,
         "movz x16, #0xffff; movk x16, #0x7fff, lsl #16; add x16, $x, x16; ld1r {v$v.4s}, [x16]");
    CASE(broadcast, U8, 4, 4, 0,
         "ld1r {v$v.16b}, [$x]; ushll v$v.8h, v$v.8b, #0; ushll v$v.4s, v$v.4h, #0");
    CASE(broadcast, S8, 4, 4, 0,
         "ld1r {v$v.16b}, [$x]; sshll v$v.8h, v$v.8b, #0; sshll v$v.4s, v$v.4h, #0");
    CASE(broadcast, U16, 4, 4, 0, "ld1r {v$v.8h}, [$x]; ushll v$v.4s, v$v.4h, #0");
    CASE(broadcast, S16, 4, 4, 0, "ld1r {v$v.8h}, [$x]; sshll v$v.4s, v$v.4h, #0");
    CASE(broadcast, F16, 4, 4, 0, "ld1r {v$v.8h}, [$x]; fcvtl v$v.4s, v$v.4h");
}

/* `vl` is the bytes of a vector. */
static void list_sve_whole_vectors(listing *out, int vl) {
    CASE(load, I32, 4, vl / 4, 0, "ldr z$v, [$x]");
    CASE(load, S8, 1, vl, 255 * vl, "ldr z$v, [$x, #255, mul vl]");
    CASE(load, U16, 2, vl / 2, -256 * vl, "ldr z$v, [$x, #-256, mul vl]");
    CASE(load, I32, 4, vl / 4, 4, "movz x16, #0x1; ld1w {z$v.s}, p0/z, [$x, x16, lsl #2]");
    CASE(load, I32, 4, vl / 4, 3, "add x16, $x, #0x3; ld1w {z$v.s}, p0/z, [x16]");
    CASE(load, U8, 1, vl, 3, "movz x16, #0x3; ld1b {z$v.b}, p0/z, [$x, x16]");
    CASE(load, I32, 4, vl / 4, 256 * vl,
         vl == 32 ? "movz x16, #0x800; ld1w {z$v.s}, p0/z, [$x, x16, lsl #2]"
                  : "movz x16, #0x1000; ld1w {z$v.s}, p0/z, [$x, x16, lsl #2]");
    CASE(store, I32, 4, vl / 4, 11 * vl, "str z$v, [$x, #11, mul vl]");
    CASE(store, U8, 1, vl, -vl, "str z$v, [$x, #-1, mul vl]");
    CASE(store, I32, 4, vl / 4, INT32_MIN,
         "movn x16, #0xffff; movk x16, #0xe000, lsl #16; st1w {z$v.s}, p0, [$x, x16, lsl #2]");
    CASE(store, S8, 1, vl, 1, "movz x16, #0x1; st1b {z$v.b}, p0, [$x, x16]");
    CASE(store, U16, 2, vl / 2, 6, "movz x16, #0x3; st1h {z$v.h}, p0, [$x, x16, lsl #1]");
    CASE(store, U16, 2, vl / 2, -1, "sub x16, $x, #0x1; st1h {z$v.h}, p0, [x16]");

    CASE(load, U8, 2, vl / 2, 7 * vl / 2, "ld1b {z$v.h}, p0/z, [$x, #7, mul vl]");
    CASE(load, S8, 2, vl / 2, -4 * vl, "ld1sb {z$v.h}, p0/z, [$x, #-8, mul vl]");
    CASE(load, U8, 4, vl / 4, vl, "ld1b {z$v.s}, p0/z, [$x, #4, mul vl]");
    CASE(load, S8, 4, vl / 4, -1, "movn x16, #0x0; ld1sb {z$v.s}, p0/z, [$x, x16]");
    CASE(load, S8, 4, vl / 4, 0, "ld1sb {z$v.s}, p0/z, [$x]");
    CASE(load, U8, 4, vl / 4, 1, "movz x16, #0x1; ld1b {z$v.s}, p0/z, [$x, x16]");
    CASE(load, U8, 2, vl / 2, 1, "movz x16, #0x1; ld1b {z$v.h}, p0/z, [$x, x16]");
    CASE(load, S8, 2, vl / 2, 1, "movz x16, #0x1; ld1sb {z$v.h}, p0/z, [$x, x16]");
    CASE(load, U16, 4, vl / 4, 2, "movz x16, #0x1; ld1h {z$v.s}, p0/z, [$x, x16, lsl #1]");
    CASE(load, S16, 4, vl / 4, 2, "movz x16, #0x1; ld1sh {z$v.s}, p0/z, [$x, x16, lsl #1]");
    CASE(load, S8, 4, vl / 4, 2 * vl,
         vl == 32 ? "movz x16, #0x40; ld1sb {z$v.s}, p0/z, [$x, x16]"
                  : "movz x16, #0x80; ld1sb {z$v.s}, p0/z, [$x, x16]");
    CASE(load, U16, 4, vl / 4, vl, "ld1h {z$v.s}, p0/z, [$x, #2, mul vl]");
    CASE(load, S16, 4, vl / 4, 0, "ld1sh {z$v.s}, p0/z, [$x]");
    CASE(load, F16, 4, vl / 4, 0, "ld1h {z$v.s}, p0/z, [$x]; fcvt z$v.s, p0/m, z$v.h");
    CASE(store, U8, 4, vl / 4, vl, "st1b {z$v.s}, p0, [$x, #4, mul vl]");
    CASE(store, U8, 2, vl / 2, vl, "st1b {z$v.h}, p0, [$x, #2, mul vl]");
    CASE(store, S8, 4, vl / 4, -vl, "st1b {z$v.s}, p0, [$x, #-4, mul vl]");
    CASE(store, U16, 4, vl / 4, 0, "st1h {z$v.s}, p0, [$x]");
    CASE(store, S16, 4, vl / 4, 2, "movz x16, #0x1; st1h {z$v.s}, p0, [$x, x16, lsl #1]");
    CASE(store, U8, 4, vl / 4, 1, "movz x16, #0x1; st1b {z$v.s}, p0, [$x, x16]");
    CASE(store, F16, 4, vl / 4, 0,
         "movprfx z31, z$v; fcvt z31.h, p0/m, z$v.s; st1h {z31.s}, p0, [$x]");
}

/* The first six lengths of partial vector in a program get predicates that last. */
static void list_sve_partial_vectors(listing *out, int vl) {
    const int lengths[] = {4, vl, 28, 4, 16, 18, 31, 12, 6};
    tpi_ir_instruction instructions[1 + TPI_COUNT(lengths)] = {
        {TPI_IR_broadcast, .access = {.lane_bytes = 4, .lanes = 2}}};
    for (size_t i = 0; i < TPI_COUNT(lengths); i++) {
        instructions[1 + i] =
            (tpi_ir_instruction){i % 2 ? TPI_IR_load : TPI_IR_store,
                                 .access = {.lane_bytes = 1, .lanes = (uint8_t)lengths[i]}};
    }
    out->code.backend->prepare(
        &out->code,
        &(tpi_program){instructions, &(int32_t){4}, .instruction_count = TPI_COUNT(instructions)});
    out->code.backend->enter(&out->code, 0, 0);
    expect(out, BTI_C
           "; ptrue p0.b; movz x16, #0x4; whilelo p2.b, xzr, x16; "
           "movz x16, #0x1c; whilelo p3.b, xzr, x16; movz x16, #0x10; whilelo p4.b, xzr, x16; "
           "movz x16, #0x12; whilelo p5.b, xzr, x16; movz x16, #0x1f; whilelo p6.b, xzr, x16; "
           "movz x16, #0xc; whilelo p7.b, xzr, x16");
    CASE(load, I32, 4, 1, vl, "ld1w {z$v.s}, p2/z, [$x, #1, mul vl]");
    CASE(load, U8, 4, 7, 0, "ld1b {z$v.s}, p3/z, [$x]");
    CASE(load, U16, 2, 8, 0, "ld1h {z$v.h}, p4/z, [$x]");
    CASE(load, U8, 1, 16, 0, "ld1b {z$v.b}, p4/z, [$x]");
    CASE(load, S8, 1, 31, 0, "ld1b {z$v.b}, p6/z, [$x]");
    CASE(load, S16, 2, 3, 2,
         "movz x16, #0x6; whilelo p1.b, xzr, x16; movz x16, #0x1; ld1h {z$v.h}, p1/z, [$x, x16, "
         "lsl #1]");
    CASE(store, I32, 4, 3, -vl, "st1w {z$v.s}, p7, [$x, #-1, mul vl]");
    CASE(store, U16, 2, 9, 0, "st1h {z$v.h}, p5, [$x]");
    CASE(store, S16, 2, 2, 0, "st1h {z$v.h}, p2, [$x]");
    CASE(store, U8, 1, 4, 0, "st1b {z$v.b}, p2, [$x]");
    CASE(store, S8, 1, 5, 0, "movz x16, #0x5; whilelo p1.b, xzr, x16; st1b {z$v.b}, p1, [$x]");
}

void list_sve_accesses(listing *out) {
    const int vl = out->code.backend->features.vector_bytes;
    list_sve_whole_vectors(out, vl), list_sve_partial_vectors(out, vl), list_prefetches(out);
    CASE(constant, I32, 4, 0, 504, "ld1rd {z$v.d}, p0/z, [$x, #504]");
    CASE(constant, I32, 4, 0, 512, "add x16, $x, #0x200; ld1rd {z$v.d}, p0/z, [x16]");
    CASE(broadcast, I32, 4, 0, 252, "ld1rw {z$v.s}, p0/z, [$x, #252]");
    CASE(broadcast, I32, 4, 0, -4, "sub x16, $x, #0x4; ld1rw {z$v.s}, p0/z, [x16]");
    CASE(broadcast, U8, 4, 0, 63, "ld1rb {z$v.s}, p0/z, [$x, #63]");
    CASE(broadcast, S8, 4, 0, 0, "ld1rsb {z$v.s}, p0/z, [$x]");
    CASE(broadcast, U16, 4, 0, 126, "ld1rh {z$v.s}, p0/z, [$x, #126]");
    CASE(broadcast, S16, 4, 0, 1, "add x16, $x, #0x1; ld1rsh {z$v.s}, p0/z, [x16]");
    CASE(broadcast, F16, 4, 0, 2, "ld1rh {z$v.s}, p0/z, [$x, #2]; fcvt z$v.s, p0/m, z$v.h");
}

/* Offsets that no instruction can hold get the registers that the generator leaves, once each. */
void list_kept_indices(listing *out) {
    static const struct {
        tpi_ir_op op;
        int32_t cursor, offset;
    } accesses[] = {{TPI_IR_load, 0, 0},        {TPI_IR_load, 0, 260},   {TPI_IR_load, 1, 264},
                    {TPI_IR_broadcast, 0, 268}, {TPI_IR_store, 0, -260}, {TPI_IR_load, 0, 260},
                    {TPI_IR_prefetch, 0, 4100}, {TPI_IR_load, 0, 276}};
    const int lanes = out->code.backend->features.vector_bytes / 4;
    tpi_ir_instruction instructions[TPI_COUNT(accesses)];
    for (size_t i = 0; i < TPI_COUNT(accesses); i++) {
        instructions[i] = (tpi_ir_instruction){
            (int32_t)accesses[i].op, .access = {accesses[i].cursor, accesses[i].offset,
                                                .element = TPI_IR_I32, 4, (uint8_t)lanes}};
    }
    memset(out->code.state, 0, sizeof out->code.state);
    out->code.backend->prepare(&out->code,
                               &(tpi_program){instructions, (int32_t[]){4, 0},
                                              .instruction_count = TPI_COUNT(instructions)});
    out->code.backend->enter(&out->code, 0, 0x3ffe); /* x1 to x13 */
    if (is_sve(out)) {
        expect(out, BTI_C "; movz x17, #0x41; movn x15, #0x40; movz x14, #0x1004; ptrue p0.b");
        CASE(load, I32, 4, lanes, 260, "ld1w {z$v.s}, p0/z, [$x, x17, lsl #2]");
        CASE(store, I32, 4, lanes, -260, "st1w {z$v.s}, p0, [$x, x15, lsl #2]");
        CASE(load, I32, 4, lanes, 276, "movz x16, #0x45; ld1w {z$v.s}, p0/z, [$x, x16, lsl #2]");
    } else {
        expect(out, BTI_C "; movz x17, #0x104; movn x15, #0x103; movz x14, #0x1004");
        CASE(load, I32, 4, lanes, 260, "ldr q$v, [$x, x17]");
        CASE(store, I32, 4, lanes, -260, "str q$v, [$x, x15]");
        CASE(load, I32, 4, lanes, 276, "movz x16, #0x114; ldr q$v, [$x, x16]");
    }
    CASE(prefetch, U8, 0, 0, 4100, "prfm pldl2keep, [$x, x14]");
}
