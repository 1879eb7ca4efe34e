/* What the unit tests share. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* SplitMix64, so that a seed gives the same cases everywhere. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

/* Of any number of bits, with short ones as likely as long ones. */
static inline uint64_t random_magnitude(uint64_t *seed)
{
    uint64_t value = random_next(seed);
    return value >> random_next(seed) % 64;
}

#endif
