#include "tools/cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

/* The regular file that an output creates or replaces. */
typedef struct {
    char path[PATH_MAX];
    int directory; /* the length of that part of the path */
    mode_t mode;
} target;

static bool is_standard_output(const struct stat *file) {
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev &&
           standard.st_ino == file->st_ino;
}

/* An old file keeps its mode, and the symbolic links that lead to it. Returns false for an output
 * that must be written in place. */
static bool find_target(const output *out, target *found) {
    struct stat file;
    if (strcmp(out->path, "-") == 0) return false;
    if (stat(out->path, &file) == 0) {
        if (is_standard_output(&file) || !S_ISREG(file.st_mode)) return false;
        if (!realpath(out->path, found->path) || access(found->path, W_OK) != 0)
            cannot_write(out, errno);
        found->mode = file.st_mode & ACCESSPERMS;
    } else {
        if (errno != ENOENT) cannot_write(out, errno);
        if (lstat(out->path, &file) == 0) fail("%s is a link to nothing", out->path);
        const mode_t mask = umask(0);
        (void)umask(mask);
        (void)snprintf(found->path, sizeof found->path, "%s", out->path);
        found->mode = DEFFILEMODE & ~mask;
    }
    const char *slash = strrchr(found->path, '/');
    found->directory = slash ? (int)(slash + 1 - found->path) : 0;
    return true;
}

/* Signals wait while a temporary file has a name, so that none leaves it behind. */
static sigset_t block_signals(void) {
    sigset_t all, before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static void restore_signals(const sigset_t *before) {
    (void)pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* Gives a finished file with no name the temporary one's. Returns false if it cannot. */
static bool link_unnamed(int unnamed, const char *temporary) {
    char own[32];
    (void)snprintf(own, sizeof own, "/proc/self/fd/%d", unnamed);
    return unlink(temporary) == 0 &&
           linkat(AT_FDCWD, own, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) == 0;
}

/* The contents are those of the file `unnamed`, or with -1 the output's parts. Returns false, with
 * nothing changed, only if that file cannot be given a name. */
static bool replace(const output *out, const target *file, int unnamed) {
    char temporary[PATH_MAX + sizeof ".tilepool-XXXXXX"];
    (void)snprintf(temporary, sizeof temporary, "%.*s.tilepool-XXXXXX", file->directory,
                   file->path);
    const sigset_t before = block_signals();
    const int descriptor = mkstemp(temporary);
    if (descriptor < 0) fail("cannot create a file beside %s: %s", out->path, strerror(errno));
    (void)fchmod(unnamed < 0 ? descriptor : unnamed, file->mode); /* some file systems have none */
    const bool has_name = unnamed < 0 || link_unnamed(unnamed, temporary);
    if ((unnamed < 0 && (!write_parts(out, descriptor) || fsync(descriptor) != 0)) ||
        close(descriptor) != 0 || (has_name && rename(temporary, file->path) != 0)) {
        const int error = errno;
        (void)unlink(temporary);
        cannot_write(out, error);
    }
    restore_signals(&before);
    return has_name;
}

void write_output_file(const char *path, const file_part *parts, size_t count) {
    const bool piped = strcmp(path, "-") == 0;
    const output out = {path, parts, count};
    target file;
    struct stat status;
    if (find_target(&out, &file)) {
        (void)replace(&out, &file, -1);
    } else if (piped || (stat(path, &status) == 0 && is_standard_output(&status))) {
        write_in_place(&(output){piped ? "standard output" : path, parts, count},
                       dup(STDOUT_FILENO));
    } else {
        write_in_place(&out, open(path, O_WRONLY | O_NOCTTY));
    }
}

/* Its blocks are taken at once, so that a full disk is an error here and no fault later. */
bool map_output_file(const char *path, size_t bytes, mapped_file *mapped) {
    const output out = {.path = path};
    target file;
    if (!find_target(&out, &file)) return false;
    file.path[file.directory] = '\0';
    const int descriptor =
        open(file.directory ? file.path : ".", O_TMPFILE | O_RDWR, S_IRUSR | S_IWUSR);
    if (descriptor < 0) return false;
    const sigset_t before = block_signals();
    const bool has_room = fallocate(descriptor, 0, 0, (off_t)bytes) == 0;
    if (!has_room && (errno == ENOSPC || errno == EFBIG || errno == EDQUOT))
        cannot_write(&out, errno);
    restore_signals(&before);
    void *data = has_room ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                          : MAP_FAILED;
    if (data == MAP_FAILED) {
        (void)close(descriptor);
        return false;
    }
    *mapped = (mapped_file){data, bytes, descriptor};
    return true;
}

void finish_mapped_file(const char *path, const mapped_file *mapped) {
    const file_part whole = {mapped->data, mapped->bytes};
    const output out = {path, &whole, 1};
    target file;
    if (msync(mapped->data, mapped->bytes, MS_SYNC) != 0) cannot_write(&out, errno);
    if (!find_target(&out, &file) || !replace(&out, &file, mapped->descriptor))
        write_output_file(path, &whole, 1);
    (void)close(mapped->descriptor);
}
