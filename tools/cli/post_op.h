/* The elementwise ops that follow the pool, as --post names them. */
#ifndef TILEPOOL_CLI_POST_OP_H
#define TILEPOOL_CLI_POST_OP_H

#include "tilepool.h"

typedef struct {
    bool is_binary;
    int op;           /* a tp_binary_op or a tp_eltwise_op */
    double values[2]; /* alpha and beta, or a binary op's scalar */
    const char *path; /* of a binary op's operand; NULL for a scalar */
} post_op;

/* Takes "relu", "clip:0,6", "mul:0.5" or "add:bias.npy". The result may point into `text`. */
post_op parse_post_op(const char *text);

/* Whether no positive number stays positive under the op. */
bool negates(const post_op *post);

void print_post_ops(void);

#endif
