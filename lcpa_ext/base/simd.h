/* Vector types and the few operations on them that Cython cannot spell.
 *
 * The width follows the compiler's target: 64 bytes for AVX-512, 32 for AVX2, else 16 (SSE2, NEON).
 * Each operation has a plain form in GCC/Clang vector extensions, and an intrinsic where that is faster. */
#ifndef LCPA_SIMD_H
#define LCPA_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512VPOPCNTDQ__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define WIDTH (VECTOR_BYTES / 8) /* doubles in a vector */
#define LANES (VECTOR_BYTES / 4) /* floats or words in a vector */
#define BLOCK 512                /* rows in one pass of a kernel; its buffers stay in the first-level cache */
#define BLOCK_VECTORS (BLOCK / WIDTH)
#if VECTOR_BYTES == 64 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#define VECTOR(type) type __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(type)), may_alias))
#define INLINE static inline __attribute__((always_inline))

typedef VECTOR(double) doubles;
typedef VECTOR(int64_t) longs;
typedef VECTOR(float) floats;
typedef VECTOR(int32_t) ints;
typedef VECTOR(uint32_t) words;
typedef VECTOR(uint16_t) shorts;
typedef VECTOR(uint8_t) bytes;

#if VECTOR_BYTES == 64
#define X86(name) _mm512_##name
#define INTEGERS __m512i
#elif VECTOR_BYTES == 32
#define X86(name) _mm256_##name
#define INTEGERS __m256i
#elif defined(__SSE2__)
#define X86(name) _mm_##name
#define INTEGERS __m128i
#endif

static inline int widest_supported_vector(void) {
#if defined(__x86_64__)
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")))
        return 16;
    return __builtin_cpu_supports("avx512vpopcntdq") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") ? 64 : 32;
#else
    return 16;
#endif
}

/* ---- doubles ---- */

INLINE doubles splat(double x) { return x - (doubles){0}; }
INLINE doubles divide(doubles a, doubles b) { return a / b; }
INLINE doubles absolute(doubles x) { return (doubles)((longs)x & INT64_MAX); }
INLINE doubles mantissa(doubles x) { return (doubles)(((longs)x & 0xFFFFFFFFFFFFF) | (longs)splat(1)); }
INLINE doubles exponent(doubles x) { return (doubles)(((longs)x >> 52) | (longs)splat(0x1p52)) - (0x1p52 + 1023); }
/* 2 to the k, given k + 1.5 * 2^52 */
INLINE doubles power_of_two(doubles shifted) { return (doubles)(((longs)shifted + 1023) << 52); }

INLINE doubles if_less(doubles a, doubles b, doubles then, doubles otherwise) {
#if VECTOR_BYTES == 64
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), otherwise, then);
#else
    longs mask = a < b;
    return (doubles)((mask & (longs)then) | (~mask & (longs)otherwise));
#endif
}

#ifdef X86
INLINE doubles smaller(doubles a, doubles b) { return X86(min_pd)(a, b); }
INLINE doubles larger(doubles a, doubles b) { return X86(max_pd)(a, b); }
INLINE doubles root(doubles x) { return X86(sqrt_pd)(x); }
#else
INLINE doubles smaller(doubles a, doubles b) { return if_less(a, b, a, b); }
INLINE doubles larger(doubles a, doubles b) { return if_less(b, a, a, b); }
INLINE doubles root(doubles x) { return (doubles){__builtin_sqrt(x[0]), __builtin_sqrt(x[1])}; }
#endif

/* Bit k is set if lane k of a is below that of b. */
INLINE uint32_t doubles_below(doubles a, doubles b) {
#if VECTOR_BYTES == 64
    return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#elif defined(X86)
    return X86(movemask_pd)((doubles)(a < b));
#elif defined(__aarch64__)
    return (uint32_t)vaddvq_u64(vcltq_f64(a, b) & (uint64x2_t){1, 2});
#else
    return (a[0] < b[0]) | (a[1] < b[1]) << 1;
#endif
}

INLINE double total(doubles x) {
#if VECTOR_BYTES == 64
    return _mm512_reduce_add_pd(x);
#elif VECTOR_BYTES == 32
    return (x[0] + x[2]) + (x[1] + x[3]);
#else
    return x[0] + x[1];
#endif
}

/* out[0..3] += the totals of a, b, c and d */
INLINE void add_totals(double *out, doubles a, doubles b, doubles c, doubles d) {
#if VECTOR_BYTES == 64
    __m512d ab = _mm512_unpacklo_pd(a, b) + _mm512_unpackhi_pd(a, b);
    __m512d cd = _mm512_unpacklo_pd(c, d) + _mm512_unpackhi_pd(c, d);
    __m512d both = _mm512_shuffle_f64x2(ab, cd, 0x88) + _mm512_shuffle_f64x2(ab, cd, 0xDD);
    __m512d sums = _mm512_shuffle_f64x2(both, both, 0x08) + _mm512_shuffle_f64x2(both, both, 0x0D);
    _mm256_storeu_pd(out, _mm256_loadu_pd(out) + _mm512_castpd512_pd256(sums));
#elif VECTOR_BYTES == 32
    __m256d ab = _mm256_unpacklo_pd(a, b) + _mm256_unpackhi_pd(a, b);
    __m256d cd = _mm256_unpacklo_pd(c, d) + _mm256_unpackhi_pd(c, d);
    *(doubles *)out += _mm256_permute2f128_pd(ab, cd, 0x21) + _mm256_blend_pd(ab, cd, 12);
#else
    out[0] += total(a), out[1] += total(b), out[2] += total(c), out[3] += total(d);
#endif
}

/* Lane k is `one` if bit i * WIDTH + k is set, else `zero`. */
INLINE doubles by_bits(const uint8_t *bits, size_t i, doubles zero, doubles one) {
#if VECTOR_BYTES == 64
    return _mm512_mask_blend_pd(bits[i], zero, one);
#else
    longs place;
    for (int k = 0; k < WIDTH; k++) place[k] = 1 << k;
    longs mask = (place & (int64_t)(bits[i * WIDTH / 8] >> (i * WIDTH % 8))) == place;
    return (doubles)((mask & (longs)one) | (~mask & (longs)zero));
#endif
}

INLINE doubles from_bytes(const uint8_t *codes) {
#if VECTOR_BYTES == 64
    return _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)codes)));
#elif VECTOR_BYTES == 32
    int32_t four; /* not _mm_loadu_si32, which GCC 10 lacks and GCC 11.2 gets wrong (its bug 99754) */
    memcpy(&four, codes, sizeof four);
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(four)));
#else
    return (doubles){codes[0], codes[1]};
#endif
}

INLINE doubles from_shorts(const uint16_t *codes) {
#if VECTOR_BYTES == 64
    return _mm512_cvtepi64_pd(_mm512_cvtepu16_epi64(_mm_loadu_si128((const __m128i *)codes)));
#elif VECTOR_BYTES == 32
    return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadl_epi64((const __m128i *)codes)));
#else
    return (doubles){codes[0], codes[1]};
#endif
}

/* table[index], for whole indices from 0 to 15 */
INLINE doubles look_up(const double *table, doubles index) {
    longs place = (longs)(index + 0x1p52);
#if VECTOR_BYTES == 64
    return _mm512_permutex2var_pd(_mm512_loadu_pd(table), (__m512i)place, _mm512_loadu_pd(table + 8));
#else
    doubles x;
    for (int k = 0; k < WIDTH; k++) x[k] = table[place[k] & 15];
    return x;
#endif
}

/* ---- floats ---- */

INLINE floats float_splat(float x) { return x - (floats){0}; }
INLINE floats float_divide(floats a, floats b) { return a / b; }
INLINE floats float_absolute(floats x) { return (floats)((words)x & INT32_MAX); }
INLINE floats to_floats(words x) { return __builtin_convertvector((ints)x, floats); }
INLINE floats float_mantissa(floats x) { return (floats)(((words)x & 0x7FFFFF) | 0x3F800000); }
INLINE floats biased_exponent(floats x) { return to_floats((words)x >> 23); }

/* Lane k is `one` if bit i * LANES + k is set, else `zero`. */
INLINE floats floats_by_bits(const uint8_t *bits, size_t i, floats zero, floats one) {
#if VECTOR_BYTES == 64
    return _mm512_mask_blend_ps(((const uint16_t *)bits)[i], zero, one);
#else
    ints place;
    for (int k = 0; k < LANES; k++) place[k] = 1 << k;
    ints mask = (place & (bits[i * LANES / 8] >> (i * LANES % 8))) == place;
    return (floats)((mask & (ints)one) | (~mask & (ints)zero));
#endif
}

INLINE floats floats_from_bytes(const uint8_t *codes) {
#if VECTOR_BYTES == 64
    return to_floats((words)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)codes)));
#elif VECTOR_BYTES == 32
    return to_floats((words)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)codes)));
#else
    return to_floats((words){codes[0], codes[1], codes[2], codes[3]});
#endif
}

INLINE floats floats_from_shorts(const uint16_t *codes) {
#if VECTOR_BYTES == 64
    return to_floats((words)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)codes)));
#elif VECTOR_BYTES == 32
    return to_floats((words)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)codes)));
#else
    return to_floats((words){codes[0], codes[1], codes[2], codes[3]});
#endif
}

/* 2 to the k, given k + 1.5 * 2^23 */
INLINE floats float_power_of_two(floats shifted) { return (floats)(((words)shifted + 127) << 23); }

INLINE floats if_negative(floats x, floats then, floats otherwise) {
    ints mask = (ints)x < 0;
    return (floats)((mask & (ints)then) | (~mask & (ints)otherwise));
}

/* The lower or the upper lanes, as doubles. */
INLINE doubles float_half(floats x, int upper) {
#if VECTOR_BYTES == 64
    return _mm512_cvtps_pd(upper ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
#elif VECTOR_BYTES == 32
    return _mm256_cvtps_pd(upper ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
#elif defined(__aarch64__)
    return upper ? vcvt_high_f64_f32(x) : vcvt_f64_f32(vget_low_f32(x));
#else
    return (doubles){x[2 * upper], x[2 * upper + 1]};
#endif
}

/* The sum of the lower lanes and the upper ones, as doubles. */
INLINE doubles folded(floats x) {
#if VECTOR_BYTES == 64
    return _mm512_cvtps_pd(_mm512_castps512_ps256(x) + _mm512_extractf32x8_ps(x, 1));
#elif VECTOR_BYTES == 32
    return _mm256_cvtps_pd(_mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1));
#elif defined(__aarch64__)
    return vcvt_f64_f32(vget_low_f32(x) + vget_high_f32(x));
#else
    return (doubles){x[0] + x[2], x[1] + x[3]};
#endif
}

INLINE floats float_smaller(floats a, floats b) {
#ifdef X86
    return X86(min_ps)(a, b);
#else
    ints mask = a < b;
    return (floats)((mask & (ints)a) | (~mask & (ints)b));
#endif
}

INLINE floats float_larger(floats a, floats b) {
#ifdef X86
    return X86(max_ps)(a, b);
#else
    ints mask = a > b;
    return (floats)((mask & (ints)a) | (~mask & (ints)b));
#endif
}

/* The lanes of two vectors of doubles, one after the other. */
INLINE floats joined(doubles low, doubles high) {
#if VECTOR_BYTES == 64
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
#elif VECTOR_BYTES == 32
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif defined(__aarch64__)
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#else
    return (floats){low[0], low[1], high[0], high[1]};
#endif
}

/* Bit k is set if lane k of a is below that of b. */
INLINE uint32_t lanes_below(floats a, floats b) {
#if VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(X86)
    return X86(movemask_ps)((floats)(a < b));
#elif defined(__aarch64__)
    return vaddvq_u32(vcltq_f32(a, b) & (uint32x4_t){1, 2, 4, 8});
#else
    uint32_t bits = 0;
    for (int k = 0; k < LANES; k++) bits |= (uint32_t)(a[k] < b[k]) << k;
    return bits;
#endif
}

/* ---- words ---- */

INLINE words word_splat(uint32_t x) { return x + (words){0}; }

/* The lower or the upper lanes, which are below 2^31, as doubles. */
INLINE doubles half_of(words x, int upper) {
#if VECTOR_BYTES == 64
    return _mm512_cvtepi32_pd(upper ? _mm512_extracti64x4_epi64((__m512i)x, 1) : _mm512_castsi512_si256((__m512i)x));
#elif VECTOR_BYTES == 32
    return _mm256_cvtepi32_pd(upper ? _mm256_extracti128_si256((__m256i)x, 1) : _mm256_castsi256_si128((__m256i)x));
#elif defined(__aarch64__)
    return vcvtq_f64_u64(upper ? vmovl_high_u32(x) : vmovl_u32(vget_low_u32(x)));
#else
    return (doubles){(int32_t)x[2 * upper], (int32_t)x[2 * upper + 1]};
#endif
}

INLINE shorts widened(const uint8_t *codes) {
#if VECTOR_BYTES == 64
    return (shorts)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)codes));
#elif VECTOR_BYTES == 32
    return (shorts)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)codes));
#elif defined(__SSE2__)
    return (shorts)_mm_unpacklo_epi8(_mm_loadl_epi64((const __m128i *)codes), _mm_setzero_si128());
#elif defined(__aarch64__)
    return (shorts)vmovl_u8(vld1_u8(codes));
#else
    return (shorts){codes[0], codes[1], codes[2], codes[3], codes[4], codes[5], codes[6], codes[7]};
#endif
}

/* Words as pairs of shorts, which are below 2^15: the products, and the sum of each word's two products. */
INLINE words short_products(words a, words b) { return (words)((shorts)a * (shorts)b); }

INLINE words short_dots(words a, words b) {
#ifdef X86
    return (words)X86(madd_epi16)((INTEGERS)a, (INTEGERS)b);
#elif defined(__aarch64__)
    return vpaddq_u32(vmull_u16(vget_low_u16((uint16x8_t)a), vget_low_u16((uint16x8_t)b)),
                      vmull_high_u16((uint16x8_t)a, (uint16x8_t)b));
#else
    return (a & 0xFFFF) * (b & 0xFFFF) + (a >> 16) * (b >> 16);
#endif
}

/* bottom + step * code, as shorts */
INLINE words shorts_from_bytes(const uint8_t *codes, int bottom, int step) {
    return (words)(widened(codes) * (uint16_t)step + (uint16_t)bottom);
}

/* Byte k of the result is bit k of the argument. */
INLINE uint64_t spread_bits(uint8_t bits) {
    return (((bits * 0x0101010101010101ULL) & 0x8040201008040201ULL) + 0x7F7F7F7F7F7F7F7FULL) >> 7 &
           0x0101010101010101ULL;
}

/* Byte k is `one` if bit i * VECTOR_BYTES + k is set, else 0. */
INLINE words bytes_by_bits(const uint8_t *bits, size_t i, uint8_t one) {
#if VECTOR_BYTES == 64
    return (words)_mm512_maskz_set1_epi8(((const uint64_t *)bits)[i], (char)one);
#elif VECTOR_BYTES == 32
    longs source = {0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303};
    bytes place = (bytes)_mm256_set1_epi64x((int64_t)0x8040201008040201);
    bytes copies = (bytes)_mm256_shuffle_epi8((__m256i)word_splat(((const uint32_t *)bits)[i]), (__m256i)source);
    return (words)((bytes)((copies & place) == place) & one);
#else
    return (words)(longs){(int64_t)(spread_bits(bits[2 * i]) * one), (int64_t)(spread_bits(bits[2 * i + 1]) * one)};
#endif
}

/* Byte k is `one` if byte k of x is `value`, else 0. */
INLINE words bytes_by_value(words x, uint8_t value, uint8_t one) { return (words)((bytes)((bytes)x == value) & one); }

/* Lane k of `x`, with `bit` added if bit k of `lanes` is set. */
INLINE words mark_lanes(words x, uint32_t lanes, words bit) {
#if VECTOR_BYTES == 64
    return (words)_mm512_mask_or_epi32((__m512i)x, (__mmask16)lanes, (__m512i)x, (__m512i)bit);
#else
    words place;
    for (int k = 0; k < LANES; k++) place[k] = 1u << k;
    return x | (bit & (words)((place & lanes) == place));
#endif
}

INLINE words count_lanes(words x) {
#if VECTOR_BYTES == 64
    return (words)_mm512_popcnt_epi32((__m512i)x);
#elif VECTOR_BYTES == 32
    __m256i table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i eight = _mm256_add_epi8(_mm256_shuffle_epi8(table, (__m256i)(x & 0x0F0F0F0F)),
                                    _mm256_shuffle_epi8(table, (__m256i)((x >> 4) & 0x0F0F0F0F)));
    return (words)_mm256_madd_epi16(_mm256_maddubs_epi16(eight, _mm256_set1_epi8(1)), _mm256_set1_epi16(1));
#elif defined(__aarch64__)
    return (words)vpaddlq_u16(vpaddlq_u8(vcntq_u8((uint8x16_t)x)));
#else
    x -= (x >> 1) & 0x55555555;
    x = (x & 0x33333333) + ((x >> 2) & 0x33333333);
    x = (x + (x >> 4)) & 0x0F0F0F0F;
    x += x >> 8;
    return (x + (x >> 16)) & 63;
#endif
}

/* The bits of x under the mask, moved down next to each other. */
INLINE uint64_t extract_bits(uint64_t x, uint64_t mask) {
#if defined(__BMI2__)
    return _pext_u64(x, mask);
#else
    uint64_t packed = 0;
    for (int k = 0; mask; mask &= mask - 1, k++) packed |= (uint64_t)((x & mask & -mask) != 0) << k;
    return packed;
#endif
}

#endif
