#include "decode/names/merging.h"

#include "common/hash.h"
#include "decode/profile/texts.h"

uint64_t merging_key(const struct profile *profile, const struct names *names, enum merging merging,
                     uint64_t stack, uint64_t type)
{
    if (merging == MERGE_BY_CALLER)
        return names_caller(names, stack)->line_key;
    uint64_t key = merging == MERGE_BY_STACK ? names_stack_key(names, stack) : 0;
    const char *name = texts_get(profile, type);
    return *name ? hash_text(name, key) : key;
}
