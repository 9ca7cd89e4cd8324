#include "tools/cli/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/cli/fail.h"

void list_choices(const choice *choices, char *text, size_t capacity) {
    text[0] = '\0';
    for (const choice *c = choices; c->name; c++) {
        size_t used = strlen(text);
        (void)snprintf(text + used, capacity - used, "%s%s", used ? ", " : "", c->name);
    }
}

int parse_choice(const char *flag, const char *text, const choice *choices) {
    for (const choice *c = choices; c->name; c++) {
        if (strcasecmp(text, c->name) == 0) return c->value;
    }
    char names[256];
    list_choices(choices, names, sizeof names);
    fail_usage("--%s is '%s', not one of %s", flag, text, names);
}

/* Returns the text after the integer, or NULL if there is none. */
static const char *scan_integer(const char *text, int64_t *value) {
    if (!isdigit((unsigned char)text[text[0] == '-'])) return NULL;
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno == 0 ? end : NULL;
}

static void check_range(const char *flag, int64_t value, int64_t min, int64_t max) {
    if (value < min) fail_usage("--%s must be at least %" PRId64, flag, min);
    if (value > max) fail_usage("--%s must be at most %" PRId64, flag, max);
}

int64_t parse_integer(const char *flag, const char *text, int64_t min, int64_t max) {
    int64_t value = 0;
    const char *end = scan_integer(text, &value);
    if (!end || *end) fail_usage("--%s is '%s', not a 64-bit integer", flag, text);
    check_range(flag, value, min, max);
    return value;
}

axis_list parse_axes(const char *flag, const char *text, int64_t min) {
    axis_list axes = {0};
    for (const char *at = text; axes.count < TP_MAX_RANK; at++) {
        at = scan_integer(at, &axes.values[axes.count]);
        if (!at) break;
        check_range(flag, axes.values[axes.count++], min, INT64_MAX);
        if (*at == '\0') return axes;
        if (*at != 'x' && *at != ',') break;
    }
    fail_usage("--%s is '%s', not one 64-bit integer an axis, as in 3x3", flag, text);
}

/* Returns the text after the number, or NULL if there is none or it is too large for f64. */
static const char *scan_real(const char *text, double *value) {
    char *end = NULL;
    errno = 0;
    *value = strtod(text, &end);
    return end == text || (errno == ERANGE && isinf(*value)) ? NULL : end;
}

int scan_reals(const char *text, double *values, int capacity) {
    for (int count = 0;; text++) {
        double value;
        text = scan_real(text, &value);
        if (!text || (*text && *text != ',')) return -1;
        if (count < capacity) values[count] = value;
        count++;
        if (!*text) return count;
    }
}

bool fits_f32(double value) { return isinf(value) || !isinf((float)value); }

float parse_positive(const char *flag, const char *text) {
    double value = 0;
    if (scan_reals(text, &value, 1) != 1 || !fits_f32(value) || !((float)value > 0)) {
        fail_usage("--%s is '%s', not a positive number", flag, text);
    }
    return (float)value;
}

double parse_real(const char *flag, const char *text) {
    double value = 0;
    if (scan_reals(text, &value, 1) != 1) fail_usage("--%s is '%s', not a number", flag, text);
    return value;
}

/* Each x becomes a comma first, since "0x2" would be read as one hexadecimal number. */
real_list parse_lengths(const char *flag, const char *text) {
    char list[256];
    const bool fits = (size_t)snprintf(list, sizeof list, "%s", text) < sizeof list;
    for (char *x; (x = strchr(list, 'x'));) *x = ',';
    real_list lengths = {0};
    lengths.count = scan_reals(list, lengths.values, TP_MAX_RANK);
    bool is_valid = fits && lengths.count > 0 && lengths.count <= TP_MAX_RANK;
    for (int i = 0; is_valid && i < lengths.count; i++)
        is_valid = lengths.values[i] >= 0 && isfinite(lengths.values[i]);
    if (!is_valid) fail_usage("--%s is '%s', not one length an axis, as in 1x2.5", flag, text);
    return lengths;
}
