/* The text of --help. */
#ifndef TOOLS_BENCHMARK_HELP_H
#define TOOLS_BENCHMARK_HELP_H

_Noreturn void print_help(void);

#endif
