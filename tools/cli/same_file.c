#include "tools/cli/same_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    struct stat status; /* of the file, or else of its directory */
    const char *entry;  /* "" for a file that exists, or else its name in that directory */
} identity;

static bool identify(const char *path, int standard, identity *file) {
    file->entry = "";
    if (strcmp(path, "-") == 0) return fstat(standard, &file->status) == 0;
    if (stat(path, &file->status) == 0) return true;
    const char *slash = strrchr(path, '/');
    file->entry = slash ? slash + 1 : path;
    char directory[PATH_MAX];
    (void)snprintf(directory, sizeof directory, "%.*s.", (int)(file->entry - path), path);
    return stat(directory, &file->status) == 0;
}

static bool clashes(const char *written, const char *other, int standard) {
    identity a, b;
    return identify(written, STDOUT_FILENO, &a) && identify(other, standard, &b) &&
           a.status.st_dev == b.status.st_dev && a.status.st_ino == b.status.st_ino &&
           strcmp(a.entry, b.entry) == 0 && !S_ISCHR(a.status.st_mode);
}

bool clashes_with_output(const char *written, const char *output) {
    return clashes(written, output, STDOUT_FILENO);
}

bool clashes_with_input(const char *written, const char *input) {
    return clashes(written, input, STDIN_FILENO);
}
