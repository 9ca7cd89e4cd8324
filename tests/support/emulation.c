/* Criterion runs each test by executing the program again, which would leave qemu-user and run it
 * on the real CPU, if at all. This puts the emulator of TILEPOOL_TEST_QEMU back in front. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int execve(const char *path, char *const argv[],
                                                  char *const envp[]) {
    char *qemu = getenv("TILEPOOL_TEST_QEMU");
    if (!qemu) return (int)syscall(SYS_execve, path, argv, envp);
    size_t count = 1;
    while (argv[count]) count++;
    /* On the stack, since this runs between fork and exec. */
    char *command[count + 4];
    memcpy(command, (char *[]){qemu, "-0", argv[0], (char *)path}, 4 * sizeof *command);
    memcpy(command + 4, argv + 1, count * sizeof *command);
    return (int)syscall(SYS_execve, qemu, command, envp);
}

#if defined(__SANITIZE_THREAD__) && defined(__x86_64__)
/* Criterion picks its arena's address with rand_r, and ThreadSanitizer allows only some. */
__attribute__((visibility("default"))) int rand_r(unsigned *seed) {
    enum { ALLOWED_PAGE = 0x350000, SPREAD = 4096 };
    *seed += 1;
    return ALLOWED_PAGE + (int)(*seed % SPREAD);
}
#endif
