/* The code and the functions of the file that is being planned for. Addresses are link-time ones.
 */
#ifndef PLANNER_EXECUTABLE_H
#define PLANNER_EXECUTABLE_H

#include "common/array.h"
#include "common/map.h"
#include "protocol/hook_plan.h"

#include <libelf.h>

/* Leaves out the free entries. */
#define ENTRY_EACH(map, entry)                                                                     \
    MAP_EACH (map, entry)                                                                          \
        for (bool entry##_is_due = (entry)->value; entry##_is_due; entry##_is_due = false)

struct function {
    uint64_t start, end;
    const char *name; /* "" if only the unwind tables know it, and it then ends at the next */
    bool is_internal; /* to one unit, so the compiler may have changed its parameters */
};

struct executable {
    Elf *elf;
    const uint8_t *file;
    size_t file_size;
    const Elf64_Phdr *segments;
    size_t segment_count;
    struct array functions;    /* in order of address, once for each name */
    struct array other_starts; /* of functions whose symbols have no size, or that have none */
    struct map slots;          /* the addresses that the loader puts in the GOT, by their places */
    struct map imports;        /* the same for the names of other modules' symbols */
    Elf64_Sym jemalloc_tls;
    bool has_symbols; /* beside those that it exports */
};

/* The planner lives for one plan, so it frees nothing, and ends if anything goes wrong. */
void require(bool condition);

void executable_open(struct executable *executable, int fd, int debug_fd, bool near_path);
/* NULL if the file has none there. `*size` is how many follow in their segment. */
const uint8_t *executable_bytes(const struct executable *executable, uint64_t address,
                                size_t *size);
/* PF_R and its like; 0 outside the segments. */
uint32_t executable_rights(const struct executable *executable, uint64_t address);
/* Each gives NULL if there is none. */
const struct function *executable_function_at(const struct executable *executable,
                                              uint64_t address);
const struct function *executable_function_named(const struct executable *executable,
                                                 const char *part);
/* Whether its constants hold this text. */
bool executable_mentions(const struct executable *executable, const char *text);

#endif
