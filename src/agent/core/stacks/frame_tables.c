/*
 * Finds unwind data for the agent's copy of libgcc's unwinder, in place of libgcc's own search.
 * Depending on where it was built, that needs glibc 2.35, or takes the loader's lock and so can
 * deadlock with a thread that allocates in a callback of dl_iterate_phdr.
 */
#include "agent/core/agent.h"
#include "agent/core/modules/loader.h"
#include "agent/core/modules/modules.h"

struct frame_bases {
    void *text, *data, *function;
};

INTERNAL const void *find_entry(void *pc, struct frame_bases *bases) __asm__("_Unwind_Find_FDE");

__attribute__((used)) const void *find_entry(void *pc, struct frame_bases *bases)
{
    struct glibc_found_object module;
    struct unwind_image image;
    if (!loader_module_at(pc, &module))
        return NULL;
    modules_measure(&module, &image);
    uint64_t function;
    uint64_t entry = cfi_find_entry(&image, (uintptr_t)pc - (uintptr_t)image.start, &function);
    if (!entry)
        return NULL;
    *bases = (struct frame_bases){.function = (void *)(image.start + function)};
    return image.start + entry;
}
