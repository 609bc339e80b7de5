/* Loops over one code a row. They are scalar by nature, and in C so that their pointers stay in registers. */
#ifndef LCPA_TALLY_H
#define LCPA_TALLY_H

#include "simd.h"

#if defined(__clang__)
#define SCALAR static __attribute__((noinline))
#else /* GCC would gather with vectors, which is slower */
#define SCALAR static __attribute__((noinline, optimize("no-tree-vectorize")))
#endif

INLINE void look_up_some(int count, int fresh, const double *tables, size_t stride, const uint8_t **codes,
                         size_t start, size_t rows, double *sums) {
    const uint8_t *code[4];
    for (int k = 0; k < count; k++) code[k] = codes[k] + start;
#pragma GCC unroll 2
    for (size_t i = 0; i < rows; i++) {
        double sum = fresh ? tables[code[0][i]] : sums[i] + tables[code[0][i]];
        for (int k = 1; k < count; k++) sum += (tables + k * stride)[code[k][i]];
        sums[i] = sum;
    }
}

/* sums[i] += the entries at the codes of row start + i in `count` tables, from 1 to 4, which are `stride` apart.
 * The sums are taken as 0 if `fresh`. */
SCALAR void look_up_codes(int count, int fresh, const double *tables, size_t stride, const uint8_t **codes,
                          size_t start, size_t rows, double *sums) {
#define LOOK_UP(count) \
    case count: \
        if (fresh) look_up_some(count, 1, tables, stride, codes, start, rows, sums); \
        else look_up_some(count, 0, tables, stride, codes, start, rows, sums); \
        break;
    switch (count) { LOOK_UP(1) LOOK_UP(2) LOOK_UP(3) LOOK_UP(4) }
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

INLINE void tally_some(int count, int64_t *table, uint16_t places[][BLOCK], const int64_t *weights, size_t rows) {
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        int64_t weight = weights[i];
        for (int k = 0; k < count; k++) table[places[k][i]] += weight;
    }
}

SCALAR void tally_places(int count, int64_t *table, uint16_t places[][BLOCK], const int64_t *weights, size_t rows) {
#define TALLY(count) \
    case count: \
        tally_some(count, table, places, weights, rows); \
        break;
    switch (count) { TALLY(1) TALLY(2) TALLY(3) TALLY(4) }
}

/* table[first[i] * stride + offsets[k] + codes[k][i]] += weights[i], for k below `count`, which is from 1 to 4.
 * Those places must be below 2^16. The table holds whole numbers until `from_whole`. */
static void tally(int count, double *table, const int *offsets, const uint8_t **codes, const uint8_t *first,
                  uint16_t stride, const int64_t *weights, size_t rows) {
    uint16_t places[4][BLOCK];
    for (size_t start = 0; start < rows; start += BLOCK) {
        size_t size = rows - start < BLOCK ? rows - start : BLOCK;
        for (int k = 0; k < count; k++)
            for (size_t i = 0; i < size; i += VECTOR_BYTES / 2)
                *(shorts *)(places[k] + i) =
                    widened(first + start + i) * stride + (uint16_t)offsets[k] + widened(codes[k] + start + i);
        tally_places(count, (int64_t *)table, places, weights + start, size);
    }
}

/* table[keys[i]] += (pos[i], neg[i]). An addition waits for the last one to its entry, so the rows take turns at
 * `copies` tables, which is 1 or 4. Each has `span` pairs. */
SCALAR void tally_labels(double *table, size_t span, int copies, const uint32_t *keys, const double *pos,
                         const double *neg, size_t rows) {
    typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
    size_t apart = copies > 1 ? span : 0, i = 0;
    for (; i + 4 <= rows; i += 4)
        for (int k = 0; k < 4; k++) ((pair *)table + k * apart)[keys[i + k]] += (pair){pos[i + k], neg[i + k]};
    for (; i < rows; i++) ((pair *)table)[keys[i]] += (pair){pos[i], neg[i]};
}

/* Counting the bits that two vectors share, for many pairs of the same vectors. AVX2 counts four bits at a time,
 * so each vector is stored as two, with the lower and the upper halves of its bytes. */
#if VECTOR_BYTES == 32
#define STORED_VECTORS 2

INLINE void store_for_counting(words *out, words x) { out[0] = x & 0x0F0F0F0F, out[1] = (x >> 4) & 0x0F0F0F0F; }

/* Each lane of `second` against the one lane at `first`, summed over 1 to 31 stored vectors. */
INLINE words count_shared(const uint32_t *first, const words *second, int count) {
    __m256i table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i low = _mm256_setzero_si256(), high = low;
    do {
        low = _mm256_add_epi8(low, _mm256_shuffle_epi8(table, (__m256i)(second[0] & first[0])));
        high = _mm256_add_epi8(high, _mm256_shuffle_epi8(table, (__m256i)(second[1] & first[LANES])));
        first += 2 * LANES, second += 2;
    } while (--count);
    __m256i pairs = _mm256_maddubs_epi16(_mm256_add_epi8(low, high), _mm256_set1_epi8(1));
    return (words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}
#else
#define STORED_VECTORS 1

INLINE void store_for_counting(words *out, words x) { out[0] = x; }

INLINE words count_shared(const uint32_t *first, const words *second, int count) {
    words even = {0}, odd = count & 1 ? count_lanes(second[count - 1] & first[(count - 1) * LANES]) : even;
    for (int i = 0; i + 1 < count; i += 2) {
        even += count_lanes(second[i] & first[i * LANES]);
        odd += count_lanes(second[i + 1] & first[(i + 1) * LANES]);
    }
    return even + odd;
}
#endif

#endif
