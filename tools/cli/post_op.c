#include "tools/cli/post_op.h"

#include <stdio.h>
#include <string.h>

#include "tables/elementwise.h"
#include "tools/cli/fail.h"
#include "tools/cli/parse.h"

/* Of the form "clip:LOW,HIGH". The numbers in brackets may be left out. */
typedef struct {
    char text[64];
} usage;

static usage usage_of(const tpi_eltwise_info *op) {
    const bool is_optional = op->defaults != TPI_NO_DEFAULTS;
    usage form;
    (void)snprintf(form.text, sizeof form.text, "%s%s%s%s%s%s%s", op->name, is_optional ? "[" : "",
                   op->alpha_name ? ":" : "", op->alpha_name ? op->alpha_name : "",
                   op->beta_name ? "," : "", op->beta_name ? op->beta_name : "",
                   is_optional ? "]" : "");
    for (char *underscore; (underscore = strchr(form.text, '_'));) *underscore = '-';
    return form;
}

static usage usage_of_binary(const tpi_binary_info *op) {
    return usage_of(&(tpi_eltwise_info){.name = op->name});
}

static bool is_named(const char *text, const char *form) {
    size_t length = strcspn(form, "[:");
    return strcspn(text, ":") == length && strncmp(text, form, length) == 0;
}

/* The library would take zeros for the op's defaults, so this is the op that they really make. */
static post_op with_zero_parameters(tp_eltwise_op op, const char *text) {
    if (op == TP_SWISH) return (post_op){.op = TP_LINEAR, .values = {0.5, -0.0}};
    if (op == TP_HARDSIGMOID || op == TP_HARDSWISH) return (post_op){.op = TP_LINEAR};
    fail_usage("--post is '%s', but the numbers of this op cannot all be 0", text);
}

static post_op parse_eltwise(const char *text, tp_eltwise_op number) {
    const tpi_eltwise_info *op = tpi_eltwise_info_of(number);
    post_op post = {.op = (int)number, .values = {op->alpha, op->beta}};
    const char *colon = strchr(text, ':');
    const int wanted = (op->alpha_name != NULL) + (op->beta_name != NULL);
    const int given = colon ? scan_reals(colon + 1, post.values, wanted) : 0;
    if ((given != wanted && !(given == 0 && op->defaults != TPI_NO_DEFAULTS)) ||
        !fits_f32(post.values[0]) || !fits_f32(post.values[1]))
        fail_usage("--post is '%s', not of the form %s", text, usage_of(op).text);
    if (tpi_eltwise_takes_defaults(op, (float)post.values[0], (float)post.values[1]))
        return with_zero_parameters(number, text);
    return post;
}

static post_op parse_binary(const char *text, const tpi_binary_info *op) {
    const char *colon = strchr(text, ':');
    if (!colon || colon[1] == '\0') {
        fail_usage("--post is '%s', not of the form %s:NUMBER or %s:FILE", text,
                   usage_of_binary(op).text, usage_of_binary(op).text);
    }
    post_op post = {.is_binary = true, .op = (int)op->op};
    if (scan_reals(colon + 1, post.values, 1) != 1) post.path = colon + 1;
    return post;
}

post_op parse_post_op(const char *text) {
    for (int op = 0; op < TPI_ELTWISE_OPS; op++) {
        if (is_named(text, usage_of(&tpi_eltwise_ops[op]).text))
            return parse_eltwise(text, (tp_eltwise_op)op);
    }
    for (int row = 0; row < TPI_BINARY_OPS; row++) {
        if (is_named(text, usage_of_binary(&tpi_binary_ops[row]).text))
            return parse_binary(text, &tpi_binary_ops[row]);
    }
    fail_usage("--post is '%s', which names no op", text);
}

bool negates(const post_op *post) {
    if (post->path || !(post->values[0] < 0)) return false;
    return post->op == TP_MUL || post->op == TP_DIV ||
           (post->op == TP_LINEAR && post->values[1] <= 0);
}

void print_post_ops(void) {
    enum { FORMS_A_LINE = 5 };
    printf("\nOps for --post:");
    for (int op = 0; op < TPI_ELTWISE_OPS; op++)
        printf("%s  %s", op % FORMS_A_LINE == 0 ? "\n" : "", usage_of(&tpi_eltwise_ops[op]).text);
    printf("\n  OP:NUMBER or OP:FILE, where OP is one of\n  ");
    for (int row = 0; row < TPI_BINARY_OPS; row++)
        printf("%s%s", row ? ", " : "", usage_of_binary(&tpi_binary_ops[row]).text);
    printf(".\n  The file holds one value, one a channel, or an array with the input's axes.\n");
}
