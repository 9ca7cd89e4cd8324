/* Writes a file whole or not at all. */
#ifndef TILEPOOL_CLI_OUTPUT_FILE_H
#define TILEPOOL_CLI_OUTPUT_FILE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const void *data;
    size_t bytes;
} file_part;

/* If this fails, a file that was there is as it was. Pipes, devices and standard output ("-", or
 * any other name for it) cannot be replaced, and are written in place. */
void write_output_file(const char *path, const file_part *parts, size_t count);

/* A file beside the output that has no name yet, and so vanishes however the command ends. */
typedef struct {
    char *data;
    size_t bytes;
    int descriptor;
} mapped_file;

/* Returns false if the output is no regular file, or its file system has no such files. */
bool map_output_file(const char *path, size_t bytes, mapped_file *mapped);

/* Makes it the output. The caller unmaps the data. */
void finish_mapped_file(const char *path, const mapped_file *mapped);

#endif
