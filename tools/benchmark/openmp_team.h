/* The OpenMP threads on which oneDNN and the floor run. They exist only during their own turns,
 * since an idle team spins for milliseconds on the cores that tilepool needs. */
#ifndef TOOLS_BENCHMARK_OPENMP_TEAM_H
#define TOOLS_BENCHMARK_OPENMP_TEAM_H

void openmp_team_configure(int threads);

/* Starts the threads and pins them, the caller included, a core each: two spinning threads that
 * the kernel left on one core would be far slower than oneDNN deserves. */
void openmp_team_gather(void);

/* The CPU of each of those threads, for other pools to take the same. */
const int *openmp_team_cpus(void);

/* Pins the caller alone. */
void openmp_team_pin_caller(void);

/* Ends the threads, and gives the caller its whole affinity mask back. */
void openmp_team_dismiss(void);

#endif
