#include "tools/cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/fail.h"

typedef struct {
    const char *path; /* as the user gave it */
    const file_part *parts;
    size_t count;
} output;

static _Noreturn void cannot_write(const output *out, int error) {
    fail("cannot write %s: %s", out->path, strerror(error));
}

static bool write_parts(const output *out, int descriptor) {
    for (const file_part *part = out->parts; part < out->parts + out->count; part++) {
        for (size_t done = 0; done < part->bytes;) {
            ssize_t wrote = write(descriptor, (const char *)part->data + done, part->bytes - done);
            if (wrote < 0) return false;
            done += (size_t)wrote;
        }
    }
    return true;
}

static void write_in_place(const output *out, int descriptor) {
    if (descriptor < 0) cannot_write(out, errno);
    if (isatty(descriptor)) fail("%s is a terminal; name a file or use a pipe", out->path);
    if (!write_parts(out, descriptor) || close(descriptor) != 0) cannot_write(out, errno);
}

static void write_and_rename(const output *out, const char *target, mode_t mode) {
    const char *slash = strrchr(target, '/');
    char temporary[PATH_MAX + sizeof ".tilepool-XXXXXX"];
    (void)snprintf(temporary, sizeof temporary, "%.*s.tilepool-XXXXXX",
                   slash ? (int)(slash + 1 - target) : 0, target);
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) fail("cannot create a file beside %s: %s", out->path, strerror(errno));
    (void)fchmod(descriptor, mode); /* some file systems have no modes */
    if (!write_parts(out, descriptor) || fsync(descriptor) != 0 || close(descriptor) != 0 ||
        rename(temporary, target) != 0) {
        int error = errno;
        (void)unlink(temporary);
        cannot_write(out, error);
    }
}

/* Signals wait, so that none leaves the temporary file behind. */
static void replace(const output *out, const char *target, mode_t mode) {
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_BLOCK, &all, &before);
    write_and_rename(out, target, mode);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void create(const output *out) {
    struct stat link;
    if (lstat(out->path, &link) == 0) fail("%s is a link to nothing", out->path);
    mode_t mask = umask(0);
    (void)umask(mask);
    replace(out, out->path, DEFFILEMODE & ~mask);
}

/* Keeps the file's mode, and the symbolic links that lead to it. */
static void overwrite(const output *out, mode_t mode) {
    char target[PATH_MAX];
    if (!realpath(out->path, target) || access(target, W_OK) != 0) cannot_write(out, errno);
    replace(out, target, mode & ACCESSPERMS);
}

static bool is_standard_output(const struct stat *file) {
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev &&
           standard.st_ino == file->st_ino;
}

void write_output_file(const char *path, const file_part *parts, size_t count) {
    bool piped = strcmp(path, "-") == 0;
    output out = {piped ? "standard output" : path, parts, count};
    struct stat file;
    if (!piped && stat(path, &file) != 0) {
        if (errno != ENOENT) cannot_write(&out, errno);
        create(&out);
    } else if (piped || is_standard_output(&file)) {
        write_in_place(&out, dup(STDOUT_FILENO));
    } else if (S_ISREG(file.st_mode)) {
        overwrite(&out, file.st_mode);
    } else {
        write_in_place(&out, open(path, O_WRONLY | O_NOCTTY));
    }
}
