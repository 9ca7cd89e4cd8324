/* ONNX Runtime and PyTorch. Each is a module that is loaded when --peers names it, so that the
 * benchmark builds and runs without them. */
#ifndef TOOLS_BENCHMARK_FRAMEWORK_H
#define TOOLS_BENCHMARK_FRAMEWORK_H

#include "tools/benchmark/runner.h"

/* The pool as such, and the op that a framework has for a special case of it, such as a global
 * average. */
enum { GENERAL_OP, SPECIAL_OP, FRAMEWORK_VARIANTS };

typedef struct {
    /* Thread i is to run on cpus[i], which outlives the module; the benchmark pins thread 0, its
     * own. Returns the framework's name and version. */
    const char *(*start)(int threads, const int *cpus);
    /* For NCSP or NSPC. NULL where the framework has no such op. */
    runner *(*open)(const problem *job, const operands *data, int variant);
} framework;

/* Each module defines this. */
extern __attribute__((visibility("default"))) const framework framework_module;

#endif
