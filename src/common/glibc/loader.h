/* glibc's dynamic loader: its locks, its records of modules, and the ways to call it. */
#ifndef COMMON_GLIBC_LOADER_H
#define COMMON_GLIBC_LOADER_H

#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The loader's variables. Their layout changes with nearly every version, so it is searched. */
#define GLIBC_LOADER_STATE_SYMBOL "_rtld_global"

struct glibc_loader_locks {
    size_t namespace_count;
    pthread_mutex_t load; /* held for the whole of a dlopen or a dlclose */
    pthread_mutex_t list;
};

/* The only recursive mutexes in that state that lie side by side. NULL if there are none. */
struct glibc_loader_locks *glibc_find_loader_locks(void *state, size_t size);
/*
 * For any bytes of the state: the owner if they are a recursive mutex that is held, and else 0.
 * Before 2.34, the loader only counts until libpthread is loaded. The owner is then `only_thread`.
 */
int glibc_loader_lock_owner(const pthread_mutex_t *lock, int only_thread);

/* What _dl_find_object fills in. It exists from 2.35 on, and in late releases of RHEL 9. */
struct glibc_found_object {
    uint64_t flags;
    void *start, *end;
    struct link_map *link_map;
    void *frames_header; /* .eh_frame_hdr, or NULL */
    uint64_t reserved[7];
};

int glibc_find_object(void *address, struct glibc_found_object *out) __asm__("_dl_find_object")
    __attribute__((weak));

/*
 * For versions without that function. The private part of a link map has the module's start and
 * end side by side. Given a module and its start, this returns their offset, or 0.
 *
 * To unload a module, the loader unmaps it, takes its link map off the list, and then frees that
 * with the program's free.
 */
size_t glibc_find_bounds_offset(const struct link_map *module, uintptr_t start);

/*
 * The loader calls the program's allocator. From 2.32 on it does so through pointers in its RELRO
 * segment, which have no relocations.
 */
#define GLIBC_LOADER_ALLOCATORS "malloc", "calloc", "realloc", "free"

/* For the time before libc has set `environ`. They follow argc and the arguments on the stack. */
static inline char **glibc_first_environment(void)
{
    extern void *glibc_stack_end __asm__("__libc_stack_end");
    return (char **)glibc_stack_end + *(const long *)glibc_stack_end + 2;
}

/* Before 2.34, dlopen is in libdl. libc has this, which takes one more flag and keeps no error. */
#define GLIBC_OLD_DLOPEN_SYMBOL "__libc_dlopen_mode"
#define GLIBC_OLD_DLOPEN_FLAG UINT32_C(0x80000000)

/* From 2.34 on, this thread-local variable of libc points at what dlerror would report. */
#define GLIBC_DLERROR_SYMBOL "__libc_dlerror_result"

struct glibc_dlerror {
    int32_t number, was_returned;
    uint64_t object, message;
};

#endif
