/* One element, outside any kernel. */
#ifndef TILEPOOL_BASE_ELEMENT_H
#define TILEPOOL_BASE_ELEMENT_H

#include "tilepool.h"

/* Gives the bits of the element that a number converts to. */
uint64_t tpi_element_bits(tp_type type, double number);

#endif
