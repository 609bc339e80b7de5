/* What differs between operating systems: aligned memory and a monotonic clock. */
#ifndef LCPA_PLATFORM_H
#define LCPA_PLATFORM_H

#include <stdlib.h>

#ifndef LCPA_GUARDED /* 1 gives each scratch buffer its own allocation, for AddressSanitizer */
#define LCPA_GUARDED 0
#endif

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <malloc.h>
#include <windows.h>

static inline void *allocate_aligned(size_t size) { return _aligned_malloc(size, 64); }
static inline void free_aligned(void *memory) { _aligned_free(memory); }

static inline double monotonic_seconds(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return (double)now.QuadPart / (double)frequency.QuadPart;
}
#else
#include <time.h>

static inline void *allocate_aligned(size_t size) {
    void *memory;
    return posix_memalign(&memory, 64, size) ? NULL : memory;
}
static inline void free_aligned(void *memory) { free(memory); }

static inline double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}
#endif

#endif
