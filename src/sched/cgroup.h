/* The CPU time that cgroups allow this process. */
#ifndef TILEPOOL_SCHED_CGROUP_H
#define TILEPOOL_SCHED_CGROUP_H

/* The tightest v1 or v2 quota of the process's cgroup and its ancestors, in cores, rounded up;
 * INT_MAX if there is none. `root` goes before every path: "" reads the running system. */
int tpi_cgroup_cores(const char *root);

#endif
