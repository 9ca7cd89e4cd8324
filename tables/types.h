/* The table of element types. It is in a header so that its facts fold into a kernel that is built
 * for one type. */
#ifndef TILEPOOL_TABLES_TYPES_H
#define TILEPOOL_TABLES_TYPES_H

#include <float.h>

#include "tilepool.h"

/* DLPack's DLDataTypeCode. */
enum { TPI_DL_INT = 0, TPI_DL_UINT = 1, TPI_DL_FLOAT = 2, TPI_DL_BFLOAT = 4 };
enum { TPI_DL_BOOL = 6, TPI_DL_E4M3FN = 10, TPI_DL_E5M2 = 12 };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of the columns
typedef struct {
    char name[8];
    uint8_t bytes;
    uint8_t mantissa_bits; /* without the hidden bit; 0 for an integer */
    bool has_infinity;
    double lowest; /* finite value */
    uint8_t dlpack_code;
    char dtype[16];   /* its name in NumPy, or in ml_dtypes */
    char npy_code[4]; /* without the byte order; empty if a .npy file cannot hold the type */
} tpi_type_info;

/* clang-format off */
static const tpi_type_info tpi_types[] = {
    [TP_TYPE_AUTO] = {"auto",    1,  0, false, 0,            0,             "",              ""},
    [TP_F32]       = {"f32",     4, 23, true,  -FLT_MAX,     TPI_DL_FLOAT,  "float32",       "f4"},
    [TP_BF16]      = {"bf16",    2,  7, true,  -0x1.fep127F, TPI_DL_BFLOAT, "bfloat16",      ""},
    [TP_F16]       = {"f16",     2, 10, true,  -65504,       TPI_DL_FLOAT,  "float16",       "f2"},
    [TP_F8_E4M3]   = {"f8_e4m3", 1,  3, false, -448,         TPI_DL_E4M3FN, "float8_e4m3fn", ""},
    [TP_F8_E5M2]   = {"f8_e5m2", 1,  2, true,  -57344,       TPI_DL_E5M2,   "float8_e5m2",   ""},
    [TP_S32]       = {"s32",     4,  0, false, -0x1p31F,     TPI_DL_INT,    "int32",         "i4"},
    [TP_S8]        = {"s8",      1,  0, false, -128,         TPI_DL_INT,    "int8",          "i1"},
    [TP_U8]        = {"u8",      1,  0, false, 0,            TPI_DL_UINT,   "uint8",         "u1"},
    [TP_S64]       = {"s64",     8,  0, false, -0x1p63F,     TPI_DL_INT,    "int64",         "i8"},
    [TP_U16]       = {"u16",     2,  0, false, 0,            TPI_DL_UINT,   "uint16",        "u2"},
    [TP_S16]       = {"s16",     2,  0, false, -32768,       TPI_DL_INT,    "int16",         "i2"},
    [TP_F64]       = {"f64",     8, 52, true,  -DBL_MAX,     TPI_DL_FLOAT,  "float64",       "f8"},
    [TP_BOOL]      = {"bool",    1,  0, false, 0,            TPI_DL_BOOL,   "bool",          "b1"},
    [TP_U32]       = {"u32",     4,  0, false, 0,            TPI_DL_UINT,   "uint32",        "u4"},
    [TP_U64]       = {"u64",     8,  0, false, 0,            TPI_DL_UINT,   "uint64",        "u8"},
};
/* clang-format on */

enum { TPI_TYPES = sizeof tpi_types / sizeof *tpi_types };

/* Loops over the types, without TP_TYPE_AUTO. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable
#define TPI_FOR_EACH_TYPE(type) for (tp_type type = 1; type < (tp_type)TPI_TYPES; type++)

/* A caller's number that is no type gets the row of TP_TYPE_AUTO, which is of no kind. */
static inline const tpi_type_info *tpi_type_info_of(tp_type type) {
    return &tpi_types[(unsigned)type < TPI_TYPES ? type : TP_TYPE_AUTO];
}

static inline int64_t tpi_type_bytes(tp_type type) { return tpi_type_info_of(type)->bytes; }
static inline double tpi_type_lowest(tp_type type) { return tpi_type_info_of(type)->lowest; }
static inline bool tpi_type_has_infinity(tp_type type) {
    return tpi_type_info_of(type)->has_infinity;
}
static inline bool tpi_type_is_float(tp_type type) {
    return tpi_type_info_of(type)->mantissa_bits > 0;
}

static inline bool tpi_type_is_integer(tp_type type) {
    return tpi_type_info_of(type) != &tpi_types[TP_TYPE_AUTO] && !tpi_type_is_float(type);
}

static inline bool tpi_type_is_f8(tp_type type) {
    return tpi_type_is_float(type) && tpi_type_bytes(type) == 1;
}

static inline bool tpi_type_is_signed(tp_type type) { return tpi_type_lowest(type) < 0; }

/* The largest value of an integer type. */
static inline uint64_t tpi_type_highest(tp_type type) {
    if (type == TP_BOOL) return 1;
    return UINT64_MAX >> (64 - 8 * tpi_type_bytes(type) + tpi_type_is_signed(type));
}

/* Whether all ops take and give this type. The others have just the ops that are exact. */
static inline bool tpi_type_has_arithmetic(tp_type type) {
    return tpi_type_is_float(type) ||
           (tpi_type_is_integer(type) && tpi_type_highest(type) <= INT32_MAX);
}

#endif
