/* Confines the test's own process, as a container would. Call require_guest first. */
#ifndef TESTS_NUMA_GUEST_CONFINE_H
#define TESTS_NUMA_GUEST_CONFINE_H

/* From now on this system call fails with EPERM, in new threads and programs too. */
void refuse_call(int number);

/* Mounts a hierarchy for this process alone, and moves it into the group "inner" of a new one. */
void enter_cgroup(int version, const char *controller);

/* `file` is relative to the outer group. */
void set_cgroup(const char *file, const char *text);

#endif
