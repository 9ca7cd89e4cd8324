#include "src/kernels/codegen/code.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/status.h"
#include "src/kernels/codegen/generate.h"

/* Idle code takes a page or more, so it fills at most half of the buckets. */
enum { MAX_IDLE_BYTES = 4 << 20, BUCKETS = 2048 };

static const tpi_backend *const backends[TPI_TARGETS] = {
    [TPI_TARGET_portable] = NULL,
#if defined(__x86_64__)
    [TPI_TARGET_sse42] = &tpi_backend_sse42,
    [TPI_TARGET_avx2] = &tpi_backend_avx2,
    [TPI_TARGET_avx512] = &tpi_backend_avx512,
#elif defined(__aarch64__)
    [TPI_TARGET_neon] = &tpi_backend_neon,
    [TPI_TARGET_sve256] = &tpi_backend_sve256,
    [TPI_TARGET_sve512] = &tpi_backend_sve512,
#endif
};

typedef struct {
    tpi_target target;
    const tpi_program *programs;
    int count;
    uint64_t hash;
} code_key;

/* One block, in which the copy of the key's programs follows the functions. */
struct tpi_code {
    code_key key;
    tpi_code *next;          /* in its bucket */
    tpi_code *older, *newer; /* while it is idle */
    int64_t refcount;
    uint8_t *mapping;
    size_t mapping_bytes, block_bytes;
    tpi_function functions[];
};

struct tpi_code_cache {
    tpi_code_lock lock;
    bool names_code;
    /* The lock guards the rest, and the links and the refcount of each code. */
    bool is_refused;
    tpi_code *oldest, *newest; /* of the idle code */
    size_t idle_bytes;
    tpi_code *buckets[BUCKETS];
};

/* ---- Keys ---- */

static size_t instruction_bytes(const tpi_program *program) {
    return (size_t)program->instruction_count * sizeof *program->instructions;
}

static size_t step_bytes(const tpi_program *program) {
    return (size_t)program->cursor_count * sizeof *program->steps;
}

static size_t vector_bytes(const tpi_program *program) {
    return (size_t)program->vector_count * sizeof *program->vectors;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* Each word of an instruction has a hash of its own, so that the multiplies overlap. */
static uint64_t hash_program(uint64_t hash, const tpi_program *program) {
    uint64_t hashes[sizeof(tpi_ir_instruction) / sizeof(uint64_t)] = {0};
    for (int i = 0; i < program->instruction_count; i++) {
        uint64_t words[TPI_COUNT(hashes)];
        memcpy(words, &program->instructions[i], sizeof words);
#pragma GCC unroll 8
        for (size_t k = 0; k < TPI_COUNT(hashes); k++) hashes[k] = mix(hashes[k], words[k]);
    }
    for (size_t at = 0; at < vector_bytes(program); at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)program->vectors + at, sizeof word);
        hash = mix(hash, word);
    }
    for (size_t k = 0; k < TPI_COUNT(hashes); k++) hash = mix(hash, hashes[k]);
    for (int c = 0; c < program->cursor_count; c++) hash = mix(hash, (uint64_t)program->steps[c]);
    return mix(hash, (uint64_t)program->width);
}

static bool same_bytes(const void *a, const void *b, size_t bytes) {
    return bytes == 0 || memcmp(a, b, bytes) == 0;
}

static bool same_program(const tpi_program *a, const tpi_program *b) {
    return a->instruction_count == b->instruction_count && a->cursor_count == b->cursor_count &&
           a->width == b->width && a->vector_count == b->vector_count &&
           same_bytes(a->vectors, b->vectors, vector_bytes(a)) &&
           same_bytes(a->steps, b->steps, step_bytes(a)) &&
           same_bytes(a->instructions, b->instructions, instruction_bytes(a));
}

static bool same_key(const code_key *a, const code_key *b) {
    if (a->hash != b->hash || a->target != b->target || a->count != b->count) return false;
    for (int p = 0; p < a->count; p++) {
        if (!same_program(&a->programs[p], &b->programs[p])) return false;
    }
    return true;
}

static void *append(char **end, const void *bytes, size_t count) {
    void *copy = *end;
    if (count > 0) memcpy(copy, bytes, count);
    *end += count;
    return copy;
}

static tpi_code *allocate_code(const code_key *key) {
    const size_t count = (size_t)key->count;
    size_t bytes = sizeof(tpi_code) + count * (sizeof(tpi_function) + sizeof(tpi_program));
    for (size_t p = 0; p < count; p++)
        bytes += instruction_bytes(&key->programs[p]) + step_bytes(&key->programs[p]) +
                 vector_bytes(&key->programs[p]);
    tpi_code *code = tpi_alloc(1, bytes);
    if (!code) return NULL;
    char *end = (char *)(code->functions + count);
    tpi_program *copies = append(&end, key->programs, count * sizeof *copies);
    for (size_t p = 0; p < count; p++)
        copies[p].instructions =
            append(&end, copies[p].instructions, instruction_bytes(&copies[p]));
    for (size_t p = 0; p < count; p++) {
        copies[p].steps = append(&end, copies[p].steps, step_bytes(&copies[p]));
        copies[p].vectors = append(&end, copies[p].vectors, vector_bytes(&copies[p]));
    }
    code->key = (code_key){key->target, copies, key->count, key->hash};
    code->refcount = 1;
    code->block_bytes = bytes;
    return code;
}

/* ---- Executable memory ---- */

/* Returns 0 or an errno. */
static int map_code(tpi_code *code, const tpi_assembly *assembly) {
    const size_t page = (size_t)getpagesize();
    const size_t bytes = ((size_t)assembly->size + page - 1) / page * page;
    char *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (mapping == MAP_FAILED) return errno;
    memcpy(mapping, assembly->bytes, (size_t)assembly->size);
    __builtin___clear_cache(mapping, mapping + assembly->size);
    if (mprotect(mapping, bytes, PROT_READ | PROT_EXEC) != 0) {
        const int error = errno;
        munmap(mapping, bytes);
        return error;
    }
    code->mapping = (uint8_t *)mapping;
    code->mapping_bytes = bytes;
    return 0;
}

/* Frees a list that is linked by `next`. */
static void destroy_all(tpi_code *code) {
    while (code) {
        tpi_code *next = code->next;
        if (code->mapping) munmap(code->mapping, code->mapping_bytes);
        tpi_free(code);
        code = next;
    }
}

/* Anyone may have put something at this path, so only a plain file of this user's is written. */
static void name_for_perf(const tpi_code *code) {
    char text[128];
    (void)snprintf(text, sizeof text, "/tmp/perf-%d.map", (int)getpid());
    const int file =
        open(text, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (file < 0) return;
    struct stat status;
    bool is_good = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                   status.st_uid == geteuid() && status.st_nlink == 1;
    for (int p = 0; is_good && p < code->key.count; p++) {
        const tpi_function *function = &code->functions[p];
        const int length =
            snprintf(text, sizeof text, "%" PRIxPTR " %" PRIx64 " tilepool_%s_%08" PRIx32 "_%d\n",
                     (uintptr_t)(code->mapping + function->entry),
                     (uint64_t)(function->end - function->entry), tpi_target_name(code->key.target),
                     (uint32_t)code->key.hash, p);
        is_good = write(file, text, (size_t)length) == length;
    }
    close(file);
}

/* Leaves the code with no mapping if the system gives none, or if a function is too long. */
static tp_status generate_code(tpi_code *code, bool *is_refused) {
    tpi_assembly assembly = {.backend = backends[code->key.target]};
    tp_status status = TP_OK;
    bool can_run = true;
    for (int p = 0; can_run && p < code->key.count; p++) {
        const int64_t start = assembly.size;
        status = tpi_generate(&assembly, &code->key.programs[p], &code->functions[p]);
        can_run = status == TP_OK && assembly.size - start <= TPI_MAX_FUNCTION_BYTES;
    }
    if (can_run && assembly.bytes) {
        const int error = map_code(code, &assembly);
        *is_refused = error == EACCES || error == EPERM;
    }
    tpi_free(assembly.bytes);
    return status;
}

/* ---- The cache ---- */

static void lock(tpi_code_cache *cache) { cache->lock.lock(cache->lock.context); }
static void unlock(tpi_code_cache *cache) { cache->lock.unlock(cache->lock.context); }

static tpi_code **bucket_of(tpi_code_cache *cache, const code_key *key) {
    return &cache->buckets[key->hash % BUCKETS];
}

static void add_idle(tpi_code_cache *cache, tpi_code *code) {
    code->older = cache->newest;
    code->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = code;
    cache->newest = code;
    cache->idle_bytes += code->mapping_bytes + code->block_bytes;
}

static void remove_idle(tpi_code_cache *cache, tpi_code *code) {
    *(code->older ? &code->older->newer : &cache->oldest) = code->newer;
    *(code->newer ? &code->newer->older : &cache->newest) = code->older;
    cache->idle_bytes -= code->mapping_bytes + code->block_bytes;
}

static tpi_code *find_and_hold(tpi_code_cache *cache, const code_key *key) {
    tpi_code *code = *bucket_of(cache, key);
    while (code && !same_key(&code->key, key)) code = code->next;
    if (code && code->refcount++ == 0) remove_idle(cache, code);
    return code;
}

/* Returns a list for the caller to destroy, once it has let go of the lock. */
static tpi_code *evict(tpi_code_cache *cache, size_t kept_bytes) {
    tpi_code *evicted = NULL;
    while (cache->oldest && cache->idle_bytes > kept_bytes) {
        tpi_code *code = cache->oldest;
        remove_idle(cache, code);
        tpi_code **link = bucket_of(cache, &code->key);
        while (*link && *link != code) link = &(*link)->next;
        *link = code->next;
        code->next = evicted;
        evicted = code;
    }
    return evicted;
}

tp_status tpi_code_cache_create(tpi_code_lock lock, bool names_code, tpi_code_cache **cache) {
    *cache = tpi_alloc(1, sizeof **cache);
    if (!*cache) return TP_OUT_OF_MEMORY;
    (*cache)->lock = lock;
    (*cache)->names_code = names_code;
    return TP_OK;
}

void tpi_code_cache_destroy(tpi_code_cache *cache) {
    if (cache) destroy_all(evict(cache, 0));
    tpi_free(cache);
}

tp_status tpi_code_acquire(tpi_code_cache *cache, tpi_target target, const tpi_program *programs,
                           int count, tpi_code **code) {
    *code = NULL;
    if (!backends[target] || count == 0) return TP_OK;
    code_key key = {target, programs, count, (uint64_t)target};
    for (int p = 0; p < count; p++) key.hash = hash_program(key.hash, &programs[p]);
    lock(cache);
    *code = find_and_hold(cache, &key);
    bool is_refused = cache->is_refused;
    unlock(cache);
    if (*code || is_refused) return TP_OK;

    tpi_code *made = allocate_code(&key);
    if (!made) return TP_OUT_OF_MEMORY;
    const tp_status status = generate_code(made, &is_refused);
    if (status == TP_OK) {
        lock(cache);
        cache->is_refused |= is_refused;
        *code = find_and_hold(cache, &key); /* Another thread may have been quicker. */
        if (!*code && made->mapping) {
            made->next = *bucket_of(cache, &key);
            *code = *bucket_of(cache, &key) = made;
        }
        unlock(cache);
    }
    if (*code != made) {
        destroy_all(made);
    } else if (cache->names_code) {
        name_for_perf(made);
    }
    return status;
}

void tpi_code_release(tpi_code_cache *cache, tpi_code *code) {
    if (!code) return;
    lock(cache);
    if (--code->refcount == 0) add_idle(cache, code);
    tpi_code *evicted = evict(cache, MAX_IDLE_BYTES);
    unlock(cache);
    destroy_all(evicted);
}

tpi_code_entry *tpi_code_entry_of(const tpi_code *code, int program) {
    /* ISO C has no cast from data to a function, but POSIX gives the two one representation. */
    const uint8_t *address = code->mapping + code->functions[program].entry;
    tpi_code_entry *entry;
    memcpy(&entry, &address, sizeof entry);
    return entry;
}

int64_t tpi_code_scratch_bytes(const tpi_code *code, int program) {
    return code->functions[program].scratch_bytes;
}
