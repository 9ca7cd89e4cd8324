#include "tools/cli/npy.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/element.h"
#include "tools/cli/fail.h"
#include "tools/cli/npy_header.h"
#include "tools/cli/output_file.h"

#define MAGIC "\x93NUMPY"

enum { MAGIC_BYTES = sizeof MAGIC - 1, DATA_ALIGNMENT = 64, MAX_HEADER_BYTES = 1 << 24 };

typedef struct {
    FILE *file;
    const char *name;
} reader;

static size_t read_some(const reader *r, void *data, size_t bytes) {
    size_t got = fread(data, 1, bytes, r->file);
    if (ferror(r->file)) fail("cannot read %s: %s", r->name, strerror(errno));
    return got;
}

static _Noreturn void cut_short(const reader *r, const char *part, size_t got, size_t bytes) {
    fail("%s is cut short: it has %zu of the %zu bytes of its %s; save or copy it again", r->name,
         got, bytes, part);
}

static void read_part(const reader *r, const char *part, void *data, size_t bytes) {
    size_t got = read_some(r, data, bytes);
    if (got != bytes) cut_short(r, part, got, bytes);
}

static void read_magic(const reader *r) {
    static const struct {
        const char *prefix, *advice;
    } others[] = {
        {"PK", "is a zip archive, such as .npz or .pt; save one array from it with numpy.save"},
        {"\x1f\x8b", "is compressed; unpack it with gunzip"},
        {"\x80", "is a Python pickle; load it and save the array with numpy.save"},
        {"", "is not a .npy file; save the array with numpy.save"},
    };
    char magic[MAGIC_BYTES + 1] = {0};
    if (read_some(r, magic, MAGIC_BYTES) == 0) fail("%s is empty", r->name);
    if (strcmp(magic, MAGIC) == 0) return;
    size_t i = 0;
    while (strncmp(magic, others[i].prefix, strlen(others[i].prefix)) != 0) i++;
    fail("%s %s", r->name, others[i].advice);
}

static npy_header read_header(const reader *r) {
    read_magic(r);
    unsigned char version[2];
    read_part(r, "version", version, sizeof version);
    if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
        fail("%s has format version %d.%d, not 1.0, 2.0 or 3.0", r->name, version[0], version[1]);
    }
    uint32_t length = 0;
    read_part(r, "header's length", &length, version[0] == 1 ? sizeof(uint16_t) : sizeof length);
    if (length > MAX_HEADER_BYTES) {
        fail("%s has a damaged header: it claims %u bytes; save it again", r->name, length);
    }
    char *text = allocate(length + 1);
    read_part(r, "header", text, length);
    text[length] = '\0';
    npy_header header = parse_npy_header(text, r->name);
    free(text);
    return header;
}

static size_t array_bytes(const array *contents, const char *name) {
    int64_t bytes = (int64_t)element_bytes(contents->type);
    for (int i = 0; i < contents->rank; i++) {
        if (__builtin_mul_overflow(bytes, contents->shape[i], &bytes)) {
            fail("%s has shape %s, whose size overflows", name, format_shape(contents).text);
        }
    }
    return (size_t)bytes;
}

static _Noreturn void goes_on(const reader *r) {
    fail("%s goes on after its array ends; save one array to a file", r->name);
}

/* Returns NULL if the file cannot be mapped. */
static void *map_data(const reader *r, size_t offset, size_t bytes) {
    const size_t before = offset % (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, before + bytes, PROT_READ, MAP_PRIVATE, fileno(r->file),
                       (off_t)(offset - before));
    return pages == MAP_FAILED ? NULL : pages + before;
}

static void read_data(const reader *r, array *contents, size_t bytes, bool may_map) {
    /* A damaged shape should be named as such, not as a lack of memory. */
    struct stat status;
    if (fstat(fileno(r->file), &status) == 0 && S_ISREG(status.st_mode)) {
        const size_t offset = (size_t)ftello(r->file), left = (size_t)status.st_size - offset;
        if (left < bytes) cut_short(r, "data", left, bytes);
        if (left > bytes) goes_on(r);
        if (may_map && bytes >= MIN_MAPPED_BYTES && offset % element_bytes(contents->type) == 0)
            contents->data = map_data(r, offset, bytes);
    }
    contents->is_mapped = contents->data != NULL;
    if (contents->is_mapped) return;
    contents->data = allocate(bytes);
    read_part(r, "data", contents->data, bytes);
    char extra = 0;
    if (read_some(r, &extra, 1) != 0) goes_on(r);
}

static void swap_bytes(unsigned char *data, size_t bytes, size_t size) {
    for (unsigned char *element = data; element < data + bytes; element += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            unsigned char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

array read_npy(const char *path) {
    bool piped = strcmp(path, "-") == 0;
    reader r = {piped ? stdin : fopen(path, "rb"), piped ? "standard input" : path};
    if (!r.file) fail("cannot open %s: %s", path, strerror(errno));
    npy_header header = read_header(&r);
    array contents = header.contents;
    size_t bytes = array_bytes(&contents, r.name);
    read_data(&r, &contents, bytes, !header.big_endian);
    if (!piped) (void)fclose(r.file);
    if (header.big_endian) swap_bytes(contents.data, bytes, element_bytes(contents.type));
    return contents;
}

/* Version 1.0: the magic, the version, a 16-bit length, and a dict that is padded with spaces. */
npy_prefix format_npy_prefix(const array *contents) {
    enum { LENGTH_AT = MAGIC_BYTES + 2, DICT_AT = LENGTH_AT + sizeof(uint16_t) };
    npy_prefix prefix = {DICT_AT, MAGIC "\x01"};
    prefix.bytes +=
        (size_t)snprintf(prefix.text + DICT_AT, sizeof prefix.text - DICT_AT,
                         "{'descr': '%c%s', 'fortran_order': %s, 'shape': %s, }",
                         element_bytes(contents->type) == 1 ? '|' : '<', numpy_code(contents->type),
                         contents->is_fortran ? "True" : "False", format_shape(contents).text);
    while ((prefix.bytes + 1) % DATA_ALIGNMENT != 0) prefix.text[prefix.bytes++] = ' ';
    prefix.text[prefix.bytes++] = '\n';
    const uint16_t length = (uint16_t)(prefix.bytes - DICT_AT);
    memcpy(prefix.text + LENGTH_AT, &length, sizeof length);
    return prefix;
}

void write_npy(const char *path, const array *contents) {
    const npy_prefix prefix = format_npy_prefix(contents);
    file_part parts[] = {{prefix.text, prefix.bytes},
                         {contents->data, array_bytes(contents, path)}};
    write_output_file(path, parts, COUNT(parts));
}
