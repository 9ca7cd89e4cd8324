/* Loads of which only some lanes are real. The others count as padding. */
#ifdef HAS_MASKED_LOAD

INLINE acc load_real(const state *s, const tpi_pool_call *call, const char *from, vmask real) {
    (void)call;
    /* An f32 that is not ranked is its own acc, so the load can fill in the padding. */
    const bool filled = source_type(s) == TP_F32 && !USES_NOTES;
    vi bytes =
        load_masked(filled ? (vi)identity(s).value : vi_splat(0), from, real, source_bytes(s));
    acc loaded = acc_load(s, &bytes, LANES);
    return AVERAGES || filled ? loaded : acc_select(real, loaded, identity(s));
}

#else

static __attribute__((noinline, cold, unused)) void
copy_readable(const tpi_pool_call *call, char *to, const char *from, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i++) {
        to[i] = 0;
        if (from + i >= call->readable_begin && from + i < call->readable_end) to[i] = from[i];
    }
}

/* Reads the lanes' neighbours too, but nothing outside the source's memory. */
INLINE acc load_real(const state *s, const tpi_pool_call *call, const char *from, vmask real) {
    int64_t bytes = LANES * source_bytes(s);
    char copy[VECTOR_BYTES];
    if (!LIKELY(from >= call->readable_begin && from + bytes <= call->readable_end)) {
        copy_readable(call, copy, from, bytes);
        from = copy;
    }
    return acc_select(real, acc_load(s, from, LANES), identity(s));
}

#endif
