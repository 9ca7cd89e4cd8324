#include "tests/support/census.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int64_t count_entries(const char *path) {
    DIR *directory = opendir(path);
    if (!directory) abort();
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

census take_census(void) {
    char line[256], *rest = NULL;
    FILE *pages = fopen("/proc/self/statm", "re");
    if (!pages || !fgets(line, sizeof line, pages)) abort();
    (void)fclose(pages);
    const int64_t mapped = strtoll(line, &rest, 10), resident = strtoll(rest, NULL, 10);
    const struct mallinfo2 heap = mallinfo2();
    return (census){.threads = count_entries("/proc/self/task"),
                    .descriptors = count_entries("/proc/self/fd"),
                    .heap_bytes = (int64_t)(heap.uordblks + heap.hblkhd),
                    .resident_bytes = resident * getpagesize(),
                    .mapped_bytes = mapped * getpagesize()};
}

census census_of_threads(int64_t most) {
    for (int tries = 0; tries < 10000 && count_entries("/proc/self/task") > most; tries++)
        usleep(1000);
    return take_census();
}

code_census take_code_census(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) abort();
    code_census code = {0};
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        char *rest = NULL; /* The line reads "begin-end rwxp offset device inode path". */
        const uint64_t begin = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (rest[3] != 'x' || strpbrk(rest, "/[")) continue;
        code.bytes += (int64_t)(end - begin);
        if (rest[2] == 'w') code.writable_bytes += (int64_t)(end - begin);
    }
    free(line);
    (void)fclose(maps);
    return code;
}
