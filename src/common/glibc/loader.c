#include "common/glibc/loader.h"

#include "common/glibc/threads.h"

enum { MAX_NAMESPACES = 16, MAX_LINK_MAP_SIZE = 1024 };

static bool is_recursive(const pthread_mutex_t *lock)
{
    return glibc_mutex_kind(lock) == PTHREAD_MUTEX_RECURSIVE;
}

struct glibc_loader_locks *glibc_find_loader_locks(void *state, size_t size)
{
    for (size_t at = 0; at + sizeof(struct glibc_loader_locks) <= size; at += sizeof(void *)) {
        struct glibc_loader_locks *locks = (void *)((char *)state + at);
        if (locks->namespace_count - 1 < MAX_NAMESPACES && is_recursive(&locks->load) &&
            is_recursive(&locks->list))
            return locks;
    }
    return NULL;
}

int glibc_loader_lock_owner(const pthread_mutex_t *lock, int only_thread)
{
    const struct __pthread_mutex_s *fields = &lock->__data;
    if (!is_recursive(lock) || !fields->__count || fields->__list.__prev || fields->__list.__next)
        return 0;
    if (!fields->__lock && !fields->__owner && !fields->__nusers)
        return only_thread;
    return (fields->__lock == 1 || fields->__lock == 2) && fields->__owner > 0 ? fields->__owner
                                                                               : 0;
}

size_t glibc_find_bounds_offset(const struct link_map *module, uintptr_t start)
{
    for (size_t at = sizeof *module; at < MAX_LINK_MAP_SIZE; at += sizeof start) {
        const uintptr_t *bounds = (const void *)((const char *)module + at);
        if (bounds[0] == start && bounds[1] > (uintptr_t)module->l_ld &&
            bounds[1] - start < UINT32_MAX)
            return at;
    }
    return 0;
}
