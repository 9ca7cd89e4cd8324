/* Writes a file whole or not at all. */
#ifndef TILEPOOL_CLI_OUTPUT_FILE_H
#define TILEPOOL_CLI_OUTPUT_FILE_H

#include <stddef.h>

typedef struct {
    const void *data;
    size_t bytes;
} file_part;

/* If this fails, a file that was there is as it was. Pipes, devices and standard output ("-", or
 * any other name for it) cannot be replaced, and are written in place. */
void write_output_file(const char *path, const file_part *parts, size_t count);

#endif
