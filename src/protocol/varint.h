/*
 * Integers of 1 to 9 bytes. The zero bits at the bottom of the first byte give the length, so
 * neither direction loops or branches on it. Both touch up to VARINT_MAX bytes whatever the value.
 */
#ifndef PROTOCOL_VARINT_H
#define PROTOCOL_VARINT_H

#include "common/macros.h"

#include <stdint.h>
#include <string.h>

enum { VARINT_MAX = 9 };

ALWAYS_INLINE uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    if (UNLIKELY(value >> 56)) {
        *out = 0;
        memcpy(out + 1, &value, sizeof value);
        return out + VARINT_MAX;
    }
    unsigned extra_bytes = ((63U ^ (unsigned)__builtin_clzll(value | 1)) * 37) >> 8; /* bit / 7 */
    uint64_t word = (value * 2 + 1) << extra_bytes;
    memcpy(out, &word, sizeof word);
    return out + extra_bytes + 1;
}

ALWAYS_INLINE const uint8_t *varint_get(const uint8_t *in, uint64_t *value)
{
    uint64_t word;
    memcpy(&word, in, sizeof word);
    if (UNLIKELY(!(word & 0xff))) {
        memcpy(value, in + 1, sizeof *value);
        return in + VARINT_MAX;
    }
    unsigned length = (unsigned)__builtin_ctzll(word) + 1;
    static const uint64_t masks[] = {
        0,           0x7f,          0x3fff,          0x1fffff,        0xfffffff,
        0x7ffffffff, 0x3ffffffffff, 0x1ffffffffffff, 0xffffffffffffff};
    *value = word >> length & masks[length];
    return in + length;
}

#endif
