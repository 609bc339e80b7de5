/* Included before all else, this lets a processor with only AVX2 run the 64-byte kernels, through SIMDe's
 * plain versions of the intrinsics. It checks their logic, not what a compiler makes of real AVX-512. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* SIMDe 0.7 lacks these, or their usual names. */
#define LANES_OF(type, count) type __attribute__((vector_size(count * sizeof(type))))
#define CONVERT_LANES(x, count, from, to) __builtin_convertvector((LANES_OF(from, count))(x), LANES_OF(to, count))
#define CONVERT(x, from, to) CONVERT_LANES(x, 8, from, to)
#undef _mm512_cvtepi32_pd
#undef _mm512_cvtepi64_pd
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepu8_epi64
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepu16_epi64
#undef _mm512_cvtpd_ps
#undef _mm512_cvtps_pd
#undef _mm512_extractf32x8_ps
#undef _mm512_madd_epi16
#undef _mm512_reduce_add_pd
#undef _mm512_shuffle_f64x2
#define _mm512_cvtepi32_pd(x) CONVERT(x, int32_t, double)
#define _mm512_cvtepi64_pd(x) CONVERT(x, int64_t, double)
#define _mm512_cvtepu8_epi16(x) CONVERT_LANES(x, 32, uint8_t, int16_t)
#define _mm512_cvtepu8_epi32(x) CONVERT_LANES(x, 16, uint8_t, int32_t)
#define _mm512_cvtepu16_epi32(x) CONVERT_LANES(x, 16, uint16_t, int32_t)
#define _mm512_cvtepu8_epi64(x) CONVERT(_mm_cvtsi128_si64(x), uint8_t, int64_t)
#define _mm512_cvtepu16_epi64(x) CONVERT(x, uint16_t, int64_t)
#define _mm512_cvtpd_ps(x) CONVERT(x, double, float)
#define _mm512_cvtps_pd(x) CONVERT(x, float, double)
#define _mm512_extractf32x8_ps(x, half) ((__m256)_mm512_extracti64x4_epi64((__m512i)(x), half))
#define _mm512_madd_epi16(a, b) simde_mm512_madd_epi16(a, b)
#define _mm512_reduce_add_pd(x) (((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7])))
#define _mm512_shuffle_f64x2(a, b, which) simde_mm512_shuffle_f64x2(a, b, which)

#define __AVX512VPOPCNTDQ__ 1
