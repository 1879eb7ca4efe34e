#include "agent/core/modules/loader.h"

#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "common/glibc/threads.h"
#include "common/ptrace/remote.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MAX_MODULES_TO_WALK = 1 << 16 };

static struct glibc_loader_locks *locks;

/* The rest is for a glibc that cannot find a module by itself without taking a lock. */
static size_t bounds_offset;
static _Atomic bool frees_are_seen;
static PER_IMAGE _Atomic unsigned readers;
static THREAD_LOCAL volatile unsigned own_readers;

void loader_find(void)
{
    const struct link_map *loader = dynsym_definer(_r_debug.r_map, GLIBC_LOADER_STATE_SYMBOL);
    if (loader)
        locks = glibc_find_loader_locks(dynsym_address(loader, GLIBC_LOADER_STATE_SYMBOL),
                                        dynsym_in(loader, GLIBC_LOADER_STATE_SYMBOL)->st_size);
    if (!glibc_find_object)
        bounds_offset = glibc_find_bounds_offset(dynsym_own_module(), (uintptr_t)library_start);
}

bool loader_is_understood(void)
{
    return glibc_find_object || bounds_offset;
}

struct glibc_loader_locks *loader_locks(void)
{
    return locks;
}

/* False if the address is in a hole between the segments, which other mappings may fill. */
static bool read_segments(const void *address, struct glibc_found_object *module)
{
    const Elf64_Ehdr *elf = module->start;
    if (memcmp(elf, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) > PAGE_BYTES)
        return true;
    bool is_inside = false;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)elf + elf->e_phoff);
    for (const Elf64_Phdr *part = segments; part < segments + elf->e_phnum; part++) {
        uintptr_t start = module->link_map->l_addr + part->p_vaddr;
        if (part->p_type == PT_GNU_EH_FRAME)
            module->frames_header = (void *)start;
        is_inside |= part->p_type == PT_LOAD && (uintptr_t)address - start < part->p_memsz;
    }
    return is_inside;
}

/* With `may_be_freed`, through the kernel, which does not fault. */
static bool read_link_map(const void *field, void *out, size_t size, bool may_be_freed)
{
    if (!may_be_freed)
        return memcpy(out, field, size);
    int error_number = errno;
    bool was_read = remote_read(gettid(), (uintptr_t)field, out, size);
    errno = error_number;
    return was_read;
}

static bool walk_to(const void *address, struct glibc_found_object *out)
{
    bool is_guarded = atomic_load(&frees_are_seen);
    bool may_be_freed = false;
    struct link_map *module = _r_debug.r_map;
    for (size_t walked = 0; module && walked < MAX_MODULES_TO_WALK; walked++) {
        struct link_map copy;
        char *bounds[2];
        if (!read_link_map(module, &copy, sizeof copy, may_be_freed) ||
            !read_link_map((char *)module + bounds_offset, bounds, sizeof bounds, may_be_freed))
            break;
        if ((const char *)address >= bounds[0] && (const char *)address < bounds[1]) {
            *out = (struct glibc_found_object){
                .start = bounds[0], .end = bounds[1], .link_map = module};
            return true;
        }
        /* The loader itself, and all before it, came with the program and stay. */
        may_be_freed |= !is_guarded && copy.l_addr == _r_debug.r_ldbase;
        module = copy.l_next;
    }
    return false;
}

bool loader_module_at(const void *address, struct glibc_found_object *out)
{
    struct glibc_found_object unused;
    if (glibc_find_object)
        return glibc_find_object((void *)address, out ? out : &unused) == 0;
    own_readers++;
    atomic_fetch_add(&readers, 1);
    bool found = bounds_offset && walk_to(address, out ? out : &unused);
    atomic_fetch_sub(&readers, 1);
    own_readers--;
    return found && (!out || read_segments(address, out));
}

bool loader_has_finished(const void *address, struct glibc_found_object *out)
{
    /* glibc's function finds a module only once it has been relocated. */
    int owner = glibc_find_object || !locks ? 0 : glibc_loader_lock_owner(&locks->load, gettid());
    return (!owner || owner == gettid()) && loader_module_at(address, out);
}

void loader_set_frees_are_seen(bool are_seen)
{
    atomic_store(&frees_are_seen, are_seen);
    loader_await_readers();
}

void loader_await_readers(void)
{
    while (atomic_load(&readers) > own_readers)
        sched_yield();
}

void loader_abandon(void)
{
    /* Its own count rises first and falls last, so the shared one may not include it. */
    for (; own_readers; own_readers--) {
        if (atomic_load(&readers))
            atomic_fetch_sub(&readers, 1);
    }
}
