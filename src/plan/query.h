/* What a caller can ask of a finished plan. */
#ifndef TILEPOOL_PLAN_QUERY_H
#define TILEPOOL_PLAN_QUERY_H

#include "src/plan/plan.h"

/* Gives the index of the port that a value names, or TPI_NONE. */
int tpi_plan_port(const tp_plan *plan, tp_value value);

#endif
