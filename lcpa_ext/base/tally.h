/* Loops over one code a row. They are scalar by nature, and in C so that their pointers stay in registers. */
#ifndef LCPA_TALLY_H
#define LCPA_TALLY_H

#include "simd.h"

#if defined(__clang__)
#define SCALAR static __attribute__((noinline))
#else /* GCC would gather with vectors, which is slower */
#define SCALAR static __attribute__((noinline, optimize("no-tree-vectorize")))
#endif

/* sums[i] += the entries at row i's codes in four tables, which are `stride` apart */
SCALAR void look_up_four(const double *tables, int stride, const uint8_t **codes, size_t rows, double *sums) {
    const uint8_t *a = codes[0], *b = codes[1], *c = codes[2], *d = codes[3];
    const double *ta = tables, *tb = ta + stride, *tc = tb + stride, *td = tc + stride;
    for (size_t i = 0; i < rows; i++) sums[i] += (ta[a[i]] + tb[b[i]]) + (tc[c[i]] + td[d[i]]);
}

/* Sums of whole numbers are exact, and their additions to memory are several times as fast as those of doubles.
 * A whole number below 2^51, added to the bits of this double, gives the bits of their sum. */
#define WHOLE_OFFSET 0x1.8p52

/* Round weights times `factor` to whole numbers. */
INLINE void to_whole(const doubles *weights, size_t vectors, double factor, int64_t *out) {
    for (size_t i = 0; i < vectors; i++)
        ((longs *)out)[i] = (longs)(weights[i] * factor + WHOLE_OFFSET) - (longs)splat(WHOLE_OFFSET);
}

/* Replace the whole numbers in a table by doubles, times `unit`. */
INLINE void from_whole(double *table, size_t vectors, double unit) {
    for (size_t i = 0; i < vectors; i++)
        ((doubles *)table)[i] = ((doubles)(((longs *)table)[i] + (longs)splat(WHOLE_OFFSET)) - WHOLE_OFFSET) * unit;
}

INLINE void tally_some(int count, double **tables, const uint8_t **codes, const uint8_t *first, size_t stride,
                       const int64_t *weights, size_t rows) {
    char *table[4];
    const uint8_t *code[4];
    for (int k = 0; k < count; k++) table[k] = (char *)tables[k], code[k] = codes[k];
    for (size_t i = 0; i < rows; i++) {
        size_t offset = first ? first[i] * stride : 0, at[4];
        int64_t weight = weights[i];
        for (int k = 0; k < count; k++) at[k] = offset + code[k][i];
        for (int k = 0; k < count; k++) ((int64_t *)table[k])[at[k]] += weight;
    }
}

/* tables[k][first[i] * stride + codes[k][i]] += weights[i], for k below `count`, which is from 1 to 4.
 * `first` may be NULL. The tables hold whole numbers until `from_whole`. */
SCALAR void tally(int count, double **tables, const uint8_t **codes, const uint8_t *first, size_t stride,
                  const int64_t *weights, size_t rows) {
#define TALLY(count) \
    case count: \
        if (first) tally_some(count, tables, codes, first, stride, weights, rows); \
        else tally_some(count, tables, codes, NULL, 0, weights, rows); \
        break;
    switch (count) { TALLY(1) TALLY(2) TALLY(3) TALLY(4) }
}

/* Byte k of the result is bit k of the argument. */
INLINE uint64_t spread_bits(uint8_t bits) {
    return (((bits * 0x0101010101010101ULL) & 0x8040201008040201ULL) + 0x7F7F7F7F7F7F7F7FULL) >> 7 &
           0x0101010101010101ULL;
}

#endif
