#ifndef COMMON_HASH_H
#define COMMON_HASH_H

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits. File formats depend on it. */
uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

#endif
