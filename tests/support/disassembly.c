#include "tests/support/disassembly.h"

#include <criterion/criterion.h>
#include <string.h>

enum { LINE_BYTES = 256 };

/* Drops the place, the padding, the mark on EVEX forms that VEX has too, and any comment but a note
 * that the instruction breaks a rule. NULL if the line has no instruction. */
static const char *instruction_in(char *line) {
    char *text = strstr(line, ":\t");
    if (!text) return NULL;
    text += strlen(":\t");
    if (strncmp(text, "{evex} ", strlen("{evex} ")) == 0) text += strlen("{evex} ");
    char *comment = strstr(text, "//");
    if (comment && !strstr(comment, "note:")) *comment = '\0';
    char *end = text, *rest = NULL;
    for (char *word = strtok_r(text, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest)) {
        const size_t length = strlen(word);
        if (end > text) *end++ = ' ';
        end = (char *)memmove(end, word, length) + length;
    }
    *end = '\0';
    return text;
}

void expect_disassembly(const char *objdump, const void *code, int64_t bytes, FILE *expected) {
    FILE *binary = tmpfile();
    cr_assert(binary && bytes > 0);
    cr_assert_eq(fwrite(code, (size_t)bytes, 1, binary), 1);
    cr_assert_eq(fflush(binary), 0);
    char line[LINE_BYTES], wanted[LINE_BYTES];
    (void)snprintf(line, sizeof line, "%s -Dz -b binary --no-show-raw-insn /dev/fd/%d", objdump,
                   fileno(binary));
    FILE *listing = popen(line, "r"); /* NOLINT(cert-env33-c) */
    cr_assert_not_null(listing);
    rewind(expected);
    while (fgets(line, sizeof line, listing)) {
        const char *got = instruction_in(line);
        if (!got) continue;
        if (!fgets(wanted, sizeof wanted, expected)) cr_assert_fail("extra: %s", got);
        wanted[strcspn(wanted, "\n")] = '\0';
        if (strcmp(got, wanted) != 0) cr_assert_fail("expected %s\nbut got  %s", wanted, got);
    }
    cr_assert_eq(pclose(listing), 0, "%s failed; it comes with binutils", objdump);
    cr_assert_null(fgets(wanted, sizeof wanted, expected), "missing: %s", wanted);
    (void)fclose(binary);
}
