/* The pool or the weighted window that the flags describe. */
#ifndef TILEPOOL_CLI_FILTER_H
#define TILEPOOL_CLI_FILTER_H

#include "tools/cli/builder.h"

/* Refuses flags that contradict each other, before any file is read. */
void check_filter_flags(const options *flags);

tp_value add_filter(const builder *b, tp_value src);

/* The file that --footprint or --weights names, or NULL. */
const char *filter_path(const options *flags);

#endif
