#include "src/sched/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Its strings point into a line of mountinfo. */
typedef struct {
    char *cgroup; /* the cgroup that shows at the mount point */
    char *point;
    bool v2;
} cgroup_mount;

static int smaller(int a, int b) { return a < b ? a : b; }

static FILE *open_in(const char *folder, const char *name) {
    char *path = NULL;
    if (asprintf(&path, "%s/%s", folder, name) < 0) return NULL;
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

/* The number in a file's first or second column; 0 if it is missing or is a word. */
static long long read_number(const char *folder, const char *name, bool second) {
    FILE *file = open_in(folder, name);
    if (!file) return 0;
    char line[64];
    const char *text = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (text && second) text = strchr(text, ' ');
    return text ? strtoll(text, NULL, 10) : 0;
}

static int cores_of_cgroup(const char *folder, bool v2) {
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
static bool parse_mount(char *line, cgroup_mount *mount) {
    line[strcspn(line, "\n")] = '\0';
    char *tail = strstr(line, " - ");
    if (!tail) return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (int column = 0; column < 4; column++) mount->cgroup = strsep(&line, " ");
    mount->point = strsep(&line, " ");
    const char *type = strsep(&tail, " ");
    if (!mount->point || !tail) return false;
    unescape(mount->cgroup);
    unescape(mount->point);
    mount->v2 = strcmp(type, "cgroup2") == 0;
    /* The options come after the source, which may be empty. */
    char *options = strrchr(tail, ' ');
    return mount->v2 || (strcmp(type, "cgroup") == 0 && options && lists_cpu(options + 1));
}

/* The process's cgroup, or NULL if it has none of this version. It points into *line, which the
 * caller frees. */
static const char *find_cgroup(const char *root, bool v2, char **line) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) return NULL;
    const char *cgroup = NULL;
    for (size_t capacity = 0; !cgroup && getline(line, &capacity, file) > 0;) {
        char *rest = *line;
        (void)strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (v2 ? !*controllers : lists_cpu(controllers))) cgroup = strsep(&rest, "\n");
    }
    (void)fclose(file);
    return cgroup;
}

/* What follows `top` in a path; NULL unless the path is `top` or lies under it. */
static const char *path_below(const char *path, const char *top) {
    const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0) return NULL;
    return path[length] == '/' || path[length] == '\0' ? path + length : NULL;
}

static int cores_up_to_mount(const char *root, const cgroup_mount *mount, const char *cgroup) {
    const char *below = path_below(cgroup, mount->cgroup);
    /* A cgroup outside the process's cgroup namespace starts with two dots. */
    if (!below || path_below(below, "/..")) return INT_MAX;

    char *folder = NULL;
    if (asprintf(&folder, "%s%s%s", root, mount->point, below) < 0) return INT_MAX;
    char *below_mount = folder + strlen(root) + strlen(mount->point);
    int cores = cores_of_cgroup(folder, mount->v2);
    for (char *slash = strrchr(below_mount, '/'); slash; slash = strrchr(below_mount, '/')) {
        *slash = '\0';
        cores = smaller(cores, cores_of_cgroup(folder, mount->v2));
    }
    free(folder);
    return cores;
}

static int cores_under_mount(const char *root, const cgroup_mount *mount) {
    char *line = NULL;
    const char *cgroup = find_cgroup(root, mount->v2, &line);
    const int cores = cgroup ? cores_up_to_mount(root, mount, cgroup) : INT_MAX;
    free(line);
    return cores;
}

int tpi_cgroup_cores(const char *root) {
    FILE *file = open_in(root, "proc/self/mountinfo");
    if (!file) return INT_MAX;
    int cores = INT_MAX;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        cgroup_mount mount;
        if (parse_mount(line, &mount)) cores = smaller(cores, cores_under_mount(root, &mount));
    }
    free(line);
    (void)fclose(file);
    return cores;
}
