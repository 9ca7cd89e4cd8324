/* Loops over the tables of types and ops, so that the suites take up a new row by themselves. */
#ifndef TILEPOOL_TESTS_SUPPORT_ENUMS_H
#define TILEPOOL_TESTS_SUPPORT_ENUMS_H

#include "tables/elementwise.h"
#include "tables/types.h"

static inline tp_type next_arithmetic_type(tp_type type) {
    do type++;
    while (type < (tp_type)TPI_TYPES && !tpi_type_has_arithmetic(type));
    return type;
}

// NOLINTBEGIN(bugprone-macro-parentheses): each declares its variable
#define FOR_EACH_ARITHMETIC_TYPE(type)                                                             \
    for (tp_type type = next_arithmetic_type(TP_TYPE_AUTO); type < (tp_type)TPI_TYPES;             \
         type = next_arithmetic_type(type))
#define FOR_EACH_ELTWISE_OP(op) for (tp_eltwise_op op = 0; tpi_eltwise_info_of(op); op++)
#define FOR_EACH_BINARY_OP(op) for (tp_binary_op op = TP_ADD; tpi_binary_info_of(op); op++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
