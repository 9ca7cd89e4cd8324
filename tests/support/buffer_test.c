/* The checks that the other suites rely on must be able to fail. */
#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>

#include "tests/support/buffer.h"
#include "tests/support/data.h"

static const tp_tensor BLOCKED = {
    .type = TP_F32, .layout = TP_BLOCKED8, .rank = 3, .dims = {1, 3, 2}};
static const tp_tensor SPACED = {
    .type = TP_F32, .layout = TP_STRIDED, .rank = 3, .dims = {1, 3, 2}, .strides = {0, 4, 2}};

/* The first fault in a buffer that should hold 1 to 6, but has `x` at `offset`. */
static buffer_fault fault_with(const tp_tensor *tensor, int offset, float x) {
    ref_array values = ref_array_create(tensor, TP_F32, TP_F32);
    fill_cycle(&values, (double[]){1, 2, 3, 4, 5, 6}, 6);
    buffer b = buffer_create(tensor, ELEMENT_ALIGNED);
    buffer_write(&b, &values);
    float *data = (float *)b.data;
    for (int i = 0; tensor->layout == TP_BLOCKED8 && i < 16; i++)
        if (i % 8 >= 3) data[i] = 0;
    data[offset] = x;
    const buffer_fault fault = buffer_verify(&b, &values);
    buffer_destroy(&b);
    ref_array_destroy(&values);
    return fault;
}

Test(buffer, passes_right_values) {
    cr_expect_eq(fault_with(&BLOCKED, 9, 4).text[0], 0);
    cr_expect_eq(fault_with(&SPACED, 6, 4).text[0], 0);
}

Test(buffer, finds_a_wrong_last_bit) {
    cr_expect(strstr(fault_with(&BLOCKED, 9, nextafterf(4, 5)).text, "channel 1, place 1"));
    cr_expect(strstr(fault_with(&BLOCKED, 9, NAN).text, "channel 1, place 1"));
}

Test(buffer, finds_padding_that_is_not_zero) {
    cr_expect(strstr(fault_with(&BLOCKED, 15, -0.0F).text, "padded channel 7"));
}

Test(buffer, finds_stray_writes) {
    cr_expect(strstr(fault_with(&SPACED, 1, 0).text, "byte 4 "));
    cr_expect(strstr(fault_with(&SPACED, -1, 0).text, "byte -4 "));
    cr_expect(strstr(fault_with(&SPACED, 11, 0).text, "byte 44 "));
}

static void read_byte(const volatile unsigned char *byte) {
    (void)signal(SIGSEGV, SIG_DFL); /* a sanitizer's handler would end the test another way */
    (void)*byte;
}

Test(buffer, faults_past_the_end, .signal = SIGSEGV) {
    buffer b = buffer_create(&BLOCKED, AGAINST_END);
    read_byte(b.data + b.bytes);
}

Test(buffer, faults_before_the_start, .signal = SIGSEGV) {
    read_byte(buffer_create(&BLOCKED, AGAINST_START).data - 1);
}
