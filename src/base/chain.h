/* Several elementwise ops as one: the values between them never leave L1. */
#ifndef TILEPOOL_BASE_CHAIN_H
#define TILEPOOL_BASE_CHAIN_H

#include "src/base/op.h"

enum { TPI_CHAIN_OPERANDS = 7, TPI_CHAIN_LINKS = 12 };

typedef struct {
    tpi_map_op op;
    /* Each is an operand of the chain, or TPI_CHAIN_OPERANDS plus the number of an earlier link. */
    uint8_t sources[TPI_MAP_OPERANDS];
    uint8_t type; /* the tp_type that its result is rounded to; TP_S32 only for a last conversion */
    int number;   /* of the caller's value */
} tpi_link;

/* A tree: the last link gives the result, and each other link feeds one later link. */
typedef struct {
    int operands, count;
    tpi_link links[TPI_CHAIN_LINKS];
} tpi_chain;

static inline int tpi_map_operands(const tpi_map_op *op) {
    switch (op->kind) {
    case TPI_MAP_SELECT: return 3;
    case TPI_MAP_BINARY: return 2;
    case TPI_MAP_CONVERT:
    case TPI_MAP_ELTWISE:
    case TPI_MAP_REKEY:
    case TPI_MAP_LP_POWER:
    case TPI_MAP_LP_ROOT: break;
    }
    return 1;
}

#endif
