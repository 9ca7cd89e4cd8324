#include "tools/cli/npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/element.h"
#include "tools/cli/fail.h"

enum { WORD_BYTES = 32 };

typedef struct {
    const char *at;
    const char *name;
} parser;

static _Noreturn void damaged(const parser *p, const char *expected) {
    fail("%s has a damaged header: expected %s at \"%.20s\"; save it again", p->name, expected,
         p->at);
}

static void skip_space(parser *p) { p->at += strspn(p->at, " \t\r\n"); }

static bool accept(parser *p, const char *token) {
    skip_space(p);
    size_t length = strlen(token);
    if (strncmp(p->at, token, length) != 0) return false;
    p->at += length;
    return true;
}

static void expect(parser *p, const char *token) {
    if (!accept(p, token)) damaged(p, token);
}

/* Takes the comma after an item; only the last may lack one. */
static void end_item(parser *p, char closer) {
    if (!accept(p, ",") && *p->at != closer) damaged(p, "a comma");
}

static void parse_string(parser *p, char word[WORD_BYTES]) {
    if (!accept(p, "'") && !accept(p, "\"")) damaged(p, "a string");
    const char *end = strchr(p->at, p->at[-1]);
    if (!end || end - p->at >= WORD_BYTES) damaged(p, "a short string");
    memcpy(word, p->at, (size_t)(end - p->at));
    word[end - p->at] = '\0';
    p->at = end + 1;
}

static _Noreturn void refuse_type(const parser *p, const char *code) {
    static const struct {
        const char *prefix, *meaning, *cast;
    } others[] = {
        {"f12", "extended floats", "x.astype('float64')"},
        {"f16", "extended floats", "x.astype('float64')"},
        {"f1", "float8 values", "x.astype('float32')"},
        {"f", "floats under a name that numpy.save does not write", "x.astype('float32')"},
        {"c", "complex numbers", "x.real.astype('float32')"},
        {"O", "pickled Python objects", "x.astype('float32')"},
        {"V", "raw bytes, as bfloat16 and float8 are saved", "x.astype('float32')"},
        {"", "values that are not numbers", "x.astype('float32')"},
    };
    size_t i = 0;
    while (strncmp(code, others[i].prefix, strlen(others[i].prefix)) != 0) i++;
    fail("%s holds %s (dtype '%s'), not booleans, integers or floats of 16 to 64 bits; save %s",
         p->name, others[i].meaning, code, others[i].cast);
}

static void parse_descr(parser *p, npy_header *header) {
    if (accept(p, "[")) fail("%s holds a structured array; save one field, x['name']", p->name);
    char descr[WORD_BYTES];
    parse_string(p, descr);
    const char *code = descr + (descr[0] != '\0' && strchr("<>|=", descr[0]));
    header->big_endian = descr[0] == '>';
    header->contents.type = type_of_numpy_code(code);
    if (header->contents.type == TP_TYPE_AUTO) refuse_type(p, code);
}

static void parse_order(parser *p, npy_header *header) {
    header->contents.is_fortran = accept(p, "True");
    if (!header->contents.is_fortran && !accept(p, "False")) damaged(p, "True or False");
}

static int64_t parse_size(parser *p) {
    char *end = NULL;
    errno = 0;
    int64_t size = strtoll(p->at, &end, 10);
    if (!isdigit((unsigned char)*p->at) || errno != 0) damaged(p, "a size");
    p->at = end;
    (void)accept(p, "L"); /* as Python 2 wrote them */
    return size;
}

static void parse_shape(parser *p, npy_header *header) {
    array *contents = &header->contents;
    expect(p, "(");
    for (contents->rank = 0; !accept(p, ")"); end_item(p, ')')) {
        if (contents->rank == ARRAY_MAX_RANK) damaged(p, "fewer axes");
        contents->shape[contents->rank++] = parse_size(p);
    }
}

static const struct {
    const char *key;
    void (*parse)(parser *p, npy_header *header);
} entries[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

/* Returns which of the entries it was. */
static size_t parse_entry(parser *p, npy_header *header) {
    parser start = *p;
    char key[WORD_BYTES];
    parse_string(p, key);
    expect(p, ":");
    for (size_t i = 0; i < COUNT(entries); i++) {
        if (strcmp(key, entries[i].key) != 0) continue;
        entries[i].parse(p, header);
        return i;
    }
    damaged(&start, "descr, fortran_order or shape");
}

npy_header parse_npy_header(const char *text, const char *name) {
    parser p = {text, name};
    npy_header header = {0};
    bool seen[COUNT(entries)] = {false};
    for (expect(&p, "{"); !accept(&p, "}"); end_item(&p, '}'))
        seen[parse_entry(&p, &header)] = true;
    for (size_t i = 0; i < COUNT(entries); i++) {
        if (!seen[i]) fail("%s has a damaged header: no %s; save it again", name, entries[i].key);
    }
    skip_space(&p);
    if (*p.at != '\0') damaged(&p, "its end");
    return header;
}
