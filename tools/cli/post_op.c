#include "tools/cli/post_op.h"

#include <stdio.h>
#include <string.h>

#include "tools/cli/fail.h"
#include "tools/cli/parse.h"

typedef struct {
    const char *form; /* the name, then its numbers; those in brackets may be left out */
    tp_eltwise_op op;
    int numbers;
    double default_alpha;
} eltwise_form;

static const eltwise_form eltwise_forms[] = {
    {"relu[:SLOPE]", TP_RELU, 1, 0},
    {"linear:ALPHA,BETA", TP_LINEAR, 2, 0},
    {"clip:LOW,HIGH", TP_CLIP, 2, 0},
    {"tanh", TP_TANH, 0, 0},
    {"sigmoid", TP_SIGMOID, 0, 0},
    {"abs", TP_ABS, 0, 0},
    {"square", TP_SQUARE, 0, 0},
    {"sqrt", TP_SQRT, 0, 0},
    {"exp", TP_EXP, 0, 0},
    {"log", TP_LOG, 0, 0},
    {"pow:POWER", TP_POW, 1, 0},
    {"elu[:ALPHA]", TP_ELU, 1, 1},
    {"softplus", TP_SOFTPLUS, 0, 0},
    {"gelu-erf", TP_GELU_ERF, 0, 0},
    {"gelu-tanh", TP_GELU_TANH, 0, 0},
    {"swish[:ALPHA]", TP_SWISH, 1, 0},
    {"mish", TP_MISH, 0, 0},
    {"hardsigmoid[:ALPHA,BETA]", TP_HARDSIGMOID, 2, 0},
    {"hardswish[:ALPHA,BETA]", TP_HARDSWISH, 2, 0},
    {"round", TP_ROUND, 0, 0},
};

static const choice binary_ops[] = {
    {"add", TP_ADD}, {"sub", TP_SUB}, {"mul", TP_MUL}, {"div", TP_DIV}, {"max", TP_MAX},
    {"min", TP_MIN}, {"eq", TP_EQ},   {"ne", TP_NE},   {"lt", TP_LT},   {"le", TP_LE},
    {"gt", TP_GT},   {"ge", TP_GE},   {NULL, 0},
};

static bool is_named(const char *text, const char *form) {
    size_t length = strcspn(form, "[:");
    return strcspn(text, ":") == length && strncmp(text, form, length) == 0;
}

/* The library would take these zeros for the op's defaults. */
static post_op without_zero_parameters(post_op post) {
    const bool is_hard = post.op == TP_HARDSIGMOID || post.op == TP_HARDSWISH;
    if (post.values[0] != 0 || post.values[1] != 0) return post;
    if (post.op == TP_SWISH) return (post_op){.op = TP_LINEAR, .values = {0.5, -0.0}};
    return is_hard ? (post_op){.op = TP_LINEAR} : post;
}

static post_op parse_eltwise(const char *text, const eltwise_form *form) {
    post_op post = {.op = (int)form->op, .values = {form->default_alpha}};
    const char *colon = strchr(text, ':');
    int given = colon ? scan_reals(colon + 1, post.values, form->numbers) : 0;
    bool takes_defaults = given == 0 && strchr(form->form, '[');
    if (given != form->numbers && !takes_defaults) {
        fail_usage("--post is '%s', not of the form %s", text, form->form);
    }
    return takes_defaults ? post : without_zero_parameters(post);
}

static post_op parse_binary(const char *text, const choice *op) {
    const char *colon = strchr(text, ':');
    if (!colon || colon[1] == '\0') {
        fail_usage("--post is '%s', not of the form %s:NUMBER or %s:FILE", text, op->name,
                   op->name);
    }
    post_op post = {.is_binary = true, .op = op->value};
    if (scan_reals(colon + 1, post.values, 1) != 1) post.path = colon + 1;
    return post;
}

post_op parse_post_op(const char *text) {
    for (size_t i = 0; i < COUNT(eltwise_forms); i++) {
        if (is_named(text, eltwise_forms[i].form)) return parse_eltwise(text, &eltwise_forms[i]);
    }
    for (const choice *op = binary_ops; op->name; op++) {
        if (is_named(text, op->name)) return parse_binary(text, op);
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
    for (size_t i = 0; i < COUNT(eltwise_forms); i++) {
        printf("%s  %s", i % FORMS_A_LINE == 0 ? "\n" : "", eltwise_forms[i].form);
    }
    char names[128];
    list_choices(binary_ops, names, sizeof names);
    printf("\n  OP:NUMBER or OP:FILE, where OP is one of %s.\n"
           "  The file holds one value, one a channel, or an array with the input's axes.\n",
           names);
}
