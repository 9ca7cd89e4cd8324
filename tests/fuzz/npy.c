/* The command's .npy reader, on any bytes. What it accepts must survive being written and read
 * again. It is built with `free` renamed, and with this file in the place of fail.c. */
#include "tools/cli/npy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/cli/element.h"
#include "tools/cli/fail.h"
#include "tools/cli/output_file.h"

#undef free
void free(void *block); // NOLINT(readability-inconsistent-declaration-parameter-name)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MOST_BLOCKS = 8 };

static jmp_buf ending;
static bool may_fail;
static void *blocks[MOST_BLOCKS]; /* the command leaves these to its exit */

void fail(const char *format, ...) {
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (may_fail && length > 0 && strstr(message, "standard input")) longjmp(ending, 1);
    (void)fprintf(stderr, "%s\n", message);
    abort();
}

static void **slot_of(const void *block) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (blocks[i] == block) return &blocks[i];
    }
    abort();
}

void *allocate(size_t bytes) { return *slot_of(NULL) = malloc(bytes ? bytes : 1); }

/* The parameter is named as in the declaration of free, which the build renames. */
void tracked_free(void *ptr) {
    *slot_of(ptr) = NULL;
    free(ptr);
}

/* Becomes the file that is read next. */
void write_output_file(const char *path, const file_part *parts, size_t count) {
    const int file = memfd_create(path, 0);
    for (const file_part *part = parts; part != parts + count; part++) {
        if (write(file, part->data, part->bytes) != (ssize_t)part->bytes) abort();
    }
    char name[64];
    (void)snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    if (!freopen(name, "rb", stdin)) abort();
    close(file);
}

static void read_twice(void) {
    may_fail = true;
    const array first = read_npy("-");
    may_fail = false;
    write_npy("copy", &first);
    const array second = read_npy("-");
    size_t bytes = element_bytes(first.type);
    for (int i = 0; i < first.rank; i++) bytes *= (size_t)first.shape[i];
    if (first.type != second.type || first.rank != second.rank ||
        memcmp(first.shape, second.shape, (size_t)first.rank * sizeof *first.shape) != 0 ||
        memcmp(first.data, second.data, bytes) != 0)
        abort();
}

/* An even first byte stands for a sound magic, version and length; the header then ends with its
 * line. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    const uint8_t *line_end = memchr(data, '\n', size);
    const size_t length = line_end ? (size_t)(line_end - data) : size - 1;
    const uint8_t start[] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    write_output_file(
        "input", (file_part[]){{start, data[0] % 2 ? 0 : sizeof start}, {data + 1, size - 1}}, 2);
    if (!setjmp(ending)) read_twice();
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (blocks[i]) tracked_free(blocks[i]);
    }
    return 0;
}
