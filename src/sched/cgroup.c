#include "src/sched/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 1024, PATH_BYTES = 3 * LINE_BYTES };

typedef struct {
    char group[LINE_BYTES]; /* the group that shows at the mount point */
    char point[LINE_BYTES];
    bool v2;
} cgroup_mount;

static int smaller(int a, int b) { return a < b ? a : b; }

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_BYTES];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length > 0 && length < PATH_BYTES ? fopen(path, "re") : NULL;
}

/* The number in a file's first or second column; 0 if it is missing or is a word. */
static long long read_number(const char *folder, const char *name, bool second) {
    FILE *file = open_in(folder, name);
    if (!file) return 0;
    char line[LINE_BYTES];
    const char *text = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (text && second) text = strchr(text, ' ');
    return text ? strtoll(text, NULL, 10) : 0;
}

static int cores_of_group(const char *folder, bool v2) {
    long long quota = read_number(folder, v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    if (quota <= 0) return INT_MAX;
    long long period = read_number(folder, v2 ? "cpu.max" : "cpu.cfs_period_us", v2);
    if (period <= 0) return INT_MAX;
    long long cores = (quota - 1) / period + 1;
    return cores < INT_MAX ? (int)cores : INT_MAX;
}

static bool lists_cpu(char *names) {
    for (const char *name = strsep(&names, ","); name; name = strsep(&names, ",")) {
        if (strcmp(name, "cpu") == 0) return true;
    }
    return false;
}

/* mountinfo writes a space, a tab, a newline and a backslash as \ and three octal digits. */
static void unescape(char *path) {
    const char *from = path;
    for (; *from; path++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *path = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *path = *from++;
        }
    }
    *path = '\0';
}

/* False unless this line of mountinfo is a hierarchy that can hold a CPU quota. */
static bool parse_mount(const char *line, cgroup_mount *mount) {
    char type[LINE_BYTES];
    char options[LINE_BYTES];
    const char *tail = strstr(line, " - ");
    /* The source, which lies between these two, may be empty. */
    if (!tail || sscanf(tail, " - %1023s", type) != 1 ||
        sscanf(strrchr(tail, ' '), "%1023s", options) != 1)
        return false;
    if (sscanf(line, "%*s %*s %*s %1023s %1023s", mount->group, mount->point) != 2) return false;
    unescape(mount->group);
    unescape(mount->point);
    mount->v2 = strcmp(type, "cgroup2") == 0;
    return mount->v2 || (strcmp(type, "cgroup") == 0 && lists_cpu(options));
}

/* The process's group, which points into `line`; NULL if it has none of this version. */
static const char *find_group(const char *root, bool v2, char line[LINE_BYTES]) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) return NULL;
    const char *group = NULL;
    while (!group && fgets(line, LINE_BYTES, file)) {
        char *rest = line;
        (void)strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (v2 ? !*controllers : lists_cpu(controllers))) group = strsep(&rest, "\n");
    }
    (void)fclose(file);
    return group;
}

/* What follows `top` in a path; NULL unless the path is `top` or lies under it. */
static const char *path_below(const char *path, const char *top) {
    const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0) return NULL;
    return path[length] == '/' || path[length] == '\0' ? path + length : NULL;
}

static int cores_under_mount(const char *root, const cgroup_mount *mount) {
    char line[LINE_BYTES];
    const char *group = find_group(root, mount->v2, line);
    const char *below = group ? path_below(group, mount->group) : NULL;
    /* A group outside the process's cgroup namespace starts with two dots. */
    if (!below || path_below(below, "/..")) return INT_MAX;

    char folder[PATH_BYTES];
    int length = snprintf(folder, sizeof folder, "%s%s%s", root, mount->point, below);
    if (length < 0 || length >= PATH_BYTES) return INT_MAX;
    char *below_mount = folder + strlen(root) + strlen(mount->point);
    int cores = cores_of_group(folder, mount->v2);
    for (char *slash = strrchr(below_mount, '/'); slash; slash = strrchr(below_mount, '/')) {
        *slash = '\0';
        cores = smaller(cores, cores_of_group(folder, mount->v2));
    }
    return cores;
}

int tpi_cgroup_cores(const char *root) {
    FILE *file = open_in(root, "proc/self/mountinfo");
    if (!file) return INT_MAX;
    int cores = INT_MAX;
    char line[LINE_BYTES];
    while (fgets(line, sizeof line, file)) {
        cgroup_mount mount;
        if (parse_mount(line, &mount)) cores = smaller(cores, cores_under_mount(root, &mount));
    }
    (void)fclose(file);
    return cores;
}
