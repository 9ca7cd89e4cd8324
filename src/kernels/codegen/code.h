/* Machine code for row programs, in executable memory, and a cache that finds it by its programs.
 */
#ifndef TILEPOOL_KERNELS_CODEGEN_CODE_H
#define TILEPOOL_KERNELS_CODEGEN_CODE_H

#include "src/kernels/ir/program.h"

typedef struct tpi_code tpi_code;
typedef struct tpi_code_cache tpi_code_cache;

/* The cache's owner lends it a lock, so that the owner's care for a fork covers the cache too. It
 * is never held while code is generated, mapped or unmapped. */
typedef struct {
    void (*lock)(void *context);
    void (*unlock)(void *context);
    void *context;
} tpi_code_lock;

/* With `names_code`, each program gets a line in the map file that perf reads. */
tp_status tpi_code_cache_create(tpi_code_lock lock, bool names_code, tpi_code_cache **cache);

/* All of the cache's code must have been released. */
void tpi_code_cache_destroy(tpi_code_cache *cache);

/* Finds or generates one mapping with all of these programs. It sets `code` to NULL, and succeeds,
 * if the target has no back end or the system gives no executable memory. */
tp_status tpi_code_acquire(tpi_code_cache *cache, tpi_target target, const tpi_program *programs,
                           int count, tpi_code **code);

/* The cache keeps a bounded amount of code that nothing holds. NULL does nothing. */
void tpi_code_release(tpi_code_cache *cache, tpi_code *code);

/* A call's rows have at least the program's `width` columns. */
typedef void tpi_code_entry(tpi_program_call *call);
tpi_code_entry *tpi_code_entry_of(const tpi_code *code, int program);

/* The bytes that a call needs from tpi_program_scratch_offset on. */
int64_t tpi_code_scratch_bytes(const tpi_code *code, int program);

#endif
