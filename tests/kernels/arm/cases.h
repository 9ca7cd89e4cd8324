/* Each of these has a back end emit into the listing, and says what binutils should read there. */
#ifndef TESTS_KERNELS_ARM_CASES_H
#define TESTS_KERNELS_ARM_CASES_H

#include "src/base/status.h"
#include "tests/kernels/arm/listing.h"

/* Any back end will do for these. */
void list_frames(listing *out);
void list_scalars(listing *out);
void list_jumps(listing *out);

void list_neon_accesses(listing *out);
void list_sve_accesses(listing *out);
void list_kept_indices(listing *out);
void list_ops(listing *out);

/* The listing shows each instruction as it is encoded, and not by an alias. */
#define NOP "hint #0x0"
#define BTI_C "hint #0x22"

static inline bool is_sve(const listing *out) { return out->code.backend != &tpi_backend_neon; }

#endif
