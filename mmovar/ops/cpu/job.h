/* How a kernel is called. library.py fills in a Job, then the kernel's own fields, 8 bytes each. */
#pragma once
#include <stdlib.h>

#include "functions.h"

typedef struct {
    int64_t items, parts, parts_taken, out_of_memory;
} Job;

/* A run of items, with zeroed scratch memory. Sums over items go to row `index` of their array,
   so results don't depend on which thread takes which part. */
typedef struct {
    int64_t index, begin, end;
    vec *scratch;
} Part;

/* Arithmetic on subnormal numbers, which decayed states reach, is very slow on x86. */
#if defined(__SSE__)
#define WITHOUT_SUBNORMALS(call) \
    { unsigned mode = _mm_getcsr(); _mm_setcsr(mode | 0x8040); call; _mm_setcsr(mode); }
#else
#define WITHOUT_SUBNORMALS(call) call;
#endif

/* Define `name`, which each thread of a team calls. Its body sees the fields `a` and one `part`. */
#define KERNEL(name, Fields, scratch_vectors)                                                    \
    static __attribute__((noinline)) void name##_part(const Fields a, const Part part);          \
    void name(Job *job) {                                                                        \
        const Fields a = *(const Fields *)(job + 1);                                             \
        const size_t bytes = (1 + (scratch_vectors)) * sizeof(vec);                              \
        vec *scratch = aligned_alloc(sizeof(vec), bytes);                                        \
        if (!scratch) job->out_of_memory = 1;                                                    \
        while (scratch) {                                                                        \
            const int64_t i = __atomic_fetch_add(&job->parts_taken, 1, __ATOMIC_RELAXED);        \
            if (i >= job->parts) break;                                                          \
            memset(scratch, 0, bytes);                                                           \
            Part part = {i, job->items * i / job->parts, job->items * (i + 1) / job->parts,      \
                         scratch};                                                               \
            WITHOUT_SUBNORMALS(name##_part(a, part))                                             \
        }                                                                                        \
        free(scratch);                                                                           \
    }                                                                                            \
    static void name##_part(const Fields a, const Part part)
