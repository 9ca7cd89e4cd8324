#include <inttypes.h>

#include "tests/kernels/arm/cases.h"

void list_frames(listing *out) {
    static const struct {
        uint32_t vectors, generals;
        const char *saves, *restores;
    } frames[] = {
        {0x7fff00ff, 0x2fffe, "", ""},
        {1 << 15, 1 << 19, "; stp x19, x20, [sp, #-16]!; stp d14, d15, [sp, #-16]!",
         "ldp d14, d15, [sp], #16; ldp x19, x20, [sp], #16; "},
        {1 << 8, 1 << 28, "; stp x27, x28, [sp, #-16]!; stp d8, d9, [sp, #-16]!",
         "ldp d8, d9, [sp], #16; ldp x27, x28, [sp], #16; "},
        {0x7fffffff, 0x1ffafffe,
         "; stp x19, x20, [sp, #-16]!; stp x21, x22, [sp, #-16]!; stp x23, x24, [sp, #-16]!; "
         "stp x25, x26, [sp, #-16]!; stp x27, x28, [sp, #-16]!; stp d8, d9, [sp, #-16]!; "
         "stp d10, d11, [sp, #-16]!; stp d12, d13, [sp, #-16]!; stp d14, d15, [sp, #-16]!",
         "ldp d14, d15, [sp], #16; ldp d12, d13, [sp], #16; ldp d10, d11, [sp], #16; "
         "ldp d8, d9, [sp], #16; ldp x27, x28, [sp], #16; ldp x25, x26, [sp], #16; "
         "ldp x23, x24, [sp], #16; ldp x21, x22, [sp], #16; ldp x19, x20, [sp], #16; "}};
    for (size_t i = 0; i < TPI_COUNT(frames); i++) {
        out->code.backend->enter(&out->code, frames[i].vectors, frames[i].generals);
        expect(out, BTI_C "%s%s", frames[i].saves, is_sve(out) ? "; ptrue p0.b" : "");
        out->code.backend->leave(&out->code, frames[i].vectors, frames[i].generals);
        expect(out, "%sret", frames[i].restores);
    }
}

/* $t and $f are the registers `to` and `from`. */
static const struct {
    tpi_scalar_op op;
    int32_t number;
    const char *text;
} scalars[] = {
    {TPI_SCALAR_SET, 0, "movz $t, #0x0"},
    {TPI_SCALAR_SET, 0xffff, "movz $t, #0xffff"},
    {TPI_SCALAR_SET, 0x10000, "movz $t, #0x0; movk $t, #0x1, lsl #16"},
    {TPI_SCALAR_SET, INT32_MAX, "movz $t, #0xffff; movk $t, #0x7fff, lsl #16"},
    {TPI_SCALAR_SET, -1, "movn $t, #0x0"},
    {TPI_SCALAR_SET, -0x10000, "movn $t, #0xffff"},
    {TPI_SCALAR_SET, -0x10001, "movn $t, #0x0; movk $t, #0xfffe, lsl #16"},
    {TPI_SCALAR_SET, INT32_MIN, "movn $t, #0xffff; movk $t, #0x8000, lsl #16"},
    {TPI_SCALAR_ADD, 0, "add $t, $t, $f"},
    {TPI_SCALAR_ADD_NUMBER, 1, "add $t, $f, #0x1"},
    {TPI_SCALAR_ADD_NUMBER, 0xfff, "add $t, $f, #0xfff"},
    {TPI_SCALAR_ADD_NUMBER, 0x1000, "add $t, $f, #0x1, lsl #12"},
    {TPI_SCALAR_ADD_NUMBER, 0xffffff, "add $t, $f, #0xfff, lsl #12; add $t, $t, #0xfff"},
    {TPI_SCALAR_ADD_NUMBER, 1 << 24, "movz x16, #0x0; movk x16, #0x100, lsl #16; add $t, $f, x16"},
    {TPI_SCALAR_ADD_NUMBER, -0xfff, "sub $t, $f, #0xfff"},
    {TPI_SCALAR_ADD_NUMBER, -0x123456, "sub $t, $f, #0x123, lsl #12; sub $t, $t, #0x456"},
    {TPI_SCALAR_ADD_NUMBER, -(1 << 24),
     "movn x16, #0xffff; movk x16, #0xff00, lsl #16; add $t, $f, x16"},
    {TPI_SCALAR_ADD_NUMBER, INT32_MIN,
     "movn x16, #0xffff; movk x16, #0x8000, lsl #16; add $t, $f, x16"},
    {TPI_SCALAR_MUL_NUMBER, 1, "ubfm $t, $f, #0, #63"},
    {TPI_SCALAR_MUL_NUMBER, 4, "ubfm $t, $f, #62, #61"},
    {TPI_SCALAR_MUL_NUMBER, 1 << 30, "ubfm $t, $f, #34, #33"},
    {TPI_SCALAR_MUL_NUMBER, 0, "movz x16, #0x0; madd $t, $f, x16, xzr"},
    {TPI_SCALAR_MUL_NUMBER, 12, "movz x16, #0xc; madd $t, $f, x16, xzr"},
    {TPI_SCALAR_MUL_NUMBER, -4, "movn x16, #0x3; madd $t, $f, x16, xzr"},
    {TPI_SCALAR_LOAD, 0, "ldr $t, [$f]"},
    {TPI_SCALAR_LOAD, 32760, "ldr $t, [$f, #32760]"},
    {TPI_SCALAR_LOAD, 32768, "movz x16, #0x8000; ldr $t, [$f, x16]"},
    {TPI_SCALAR_LOAD, -8, "ldur $t, [$f, #-8]"},
    {TPI_SCALAR_STORE, 72, "str $t, [$f, #72]"},
    {TPI_SCALAR_STORE, -256, "stur $t, [$f, #-256]"},
    {TPI_SCALAR_STORE, -264, "movn x16, #0x107; str $t, [$f, x16]"},
    {TPI_SCALAR_ADD_FROM_MEMORY, 8, "ldr x16, [$f, #8]; add $t, $t, x16"},
    {TPI_SCALAR_ADD_FROM_MEMORY, 0x12340,
     "movz x16, #0x2340; movk x16, #0x1, lsl #16; ldr x16, [$f, x16]; add $t, $t, x16"}};

void list_scalars(listing *out) {
    static const int pairs[][2] = {{1, 0}, {28, 15}, {10, 21}, {17, 17}};
    const tpi_backend *backend = out->code.backend;
    for (size_t p = 0; p < TPI_COUNT(pairs); p++) {
        const int to = pairs[p][0], from = pairs[p][1];
        define(out, 't', "x%d", to), define(out, 'f', "x%d", from);
        for (size_t i = 0; i < TPI_COUNT(scalars); i++) {
            backend->scalar(&out->code, scalars[i].op, to, from, scalars[i].number);
            expect(out, "%s", scalars[i].text);
        }
        backend->scalar(&out->code, TPI_SCALAR_ADD_NUMBER, to, from, 0);
        if (to != from) expect(out, "add $t, $f, #0x0");
    }
}

enum { MIB = 1 << 20 };

static void list_conditional_jump(listing *out, tpi_jump_if condition, int a, int b, int distance) {
    static const char *const names[][2] = {[TPI_JUMP_EQ] = {"eq", "ne"},
                                           [TPI_JUMP_LT] = {"lt", "ge"},
                                           [TPI_JUMP_LE] = {"le", "gt"},
                                           [TPI_JUMP_GT] = {"gt", "le"}};
    const tpi_backend *backend = out->code.backend;
    const int64_t branch = out->code.size + 4, target = branch + distance;
    backend->set_target(&out->code, backend->jump(&out->code, condition, a, b), target);
    expect(out, b == TPI_NO_REGISTER ? "subs xzr, x%d, xzr" : "subs xzr, x%d, x%d", a, b);
    if (distance >= -MIB && distance < MIB) {
        expect(out, "b.%s 0x%" PRIx64 "; " NOP, names[condition][0], target);
    } else {
        expect(out, "b.%s 0x%" PRIx64 "; b 0x%" PRIx64, names[condition][1], branch + 8, target);
    }
}

/* Most of the targets lie outside the code, which neither side minds. */
void list_jumps(listing *out) {
    static const int distances[] = {-4, 8, MIB - 4, MIB, -MIB, -MIB - 4, 16 * MIB, -16 * MIB};
    const tpi_backend *backend = out->code.backend;
    for (size_t i = 0; i < TPI_COUNT(distances); i++) {
        for (tpi_jump_if condition = TPI_JUMP_EQ; condition <= TPI_JUMP_GT; condition++) {
            list_conditional_jump(out, condition, 28, 3, distances[i]);
            list_conditional_jump(out, condition, 3, 28, distances[i]);
            list_conditional_jump(out, condition, 15, TPI_NO_REGISTER, distances[i]);
        }
        const int64_t target = out->code.size + distances[i];
        backend->set_target(&out->code, backend->jump(&out->code, TPI_JUMP_ALWAYS, 0, 0), target);
        expect(out, "b 0x%" PRIx64, target);

        const int64_t padding = -out->code.size & 15;
        backend->align_loop(&out->code);
        for (int64_t at = 0; at < padding; at += 4) expect(out, NOP);
    }
    static const int near[] = {0, 3, 64, MIB};
    for (size_t i = 0; i < TPI_COUNT(near); i++) {
        const int64_t place = out->code.size - near[i];
        backend->address_of(&out->code, 27, place);
        expect(out, "adr x27, 0x%" PRIx64, place);
    }
    const int64_t here = out->code.size;
    backend->address_of(&out->code, 4, here - MIB - 16);
    expect(out, "adr x4, 0x%" PRIx64 "; sub x4, x4, #0x100, lsl #12; sub x4, x4, #0x10", here);
}
