#include "tests/numa/guest/confine.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/numa/guest/machine.h"

void refuse_call(int number) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    cr_assert_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

void set_cgroup(const char *file, const char *text) {
    FILE *stream = fopen(file, "we");
    cr_assert(stream && fputs(text, stream) >= 0 && fclose(stream) == 0, "cannot set %s", file);
}

static void make_folder(const char *path) { cr_assert(mkdir(path, 0700) == 0 || errno == EEXIST); }

/* Each test has groups of its own, since they outlive it. */
void enter_cgroup(int version, const char *controller) {
    char outer[64], enable[64];
    (void)snprintf(outer, sizeof outer, "/sys/fs/cgroup/outer%d", getpid());
    (void)snprintf(enable, sizeof enable, "+%s", controller);
    cr_assert_eq(unshare(CLONE_NEWNS), 0);
    cr_assert_eq(mount("groups", "/sys/fs/cgroup", version == 2 ? "cgroup2" : "cgroup", 0,
                       version == 2 ? NULL : controller),
                 0, "errno %d", errno);
    make_folder(outer);
    cr_assert_eq(chdir(outer), 0);
    make_folder("inner");
    if (version == 2) {
        set_cgroup("../cgroup.subtree_control", enable);
        set_cgroup("cgroup.subtree_control", enable);
    }
    set_cgroup("inner/cgroup.procs", "0");
}
