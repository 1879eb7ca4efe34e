#include "agent/native/heap/entry_points.h"

#include "agent/core/modules/dynsym.h"
#include "agent/native/heap/operators.h"
#include "common/macros.h"

#include <string.h>

/* clang-format off */
#define ROW(name, action, block, count, size, indirect) {#name, action, block, count, size, indirect}
#define ALLOCATE(name, count, size) ROW(name, ENTRY_ALLOCATE, 0, count, size, false)
#define NEW(name, count, size) ROW(name, ENTRY_NEW, 0, count, size, false)
#define RESIZE(name, block, count, size) ROW(name, ENTRY_RESIZE, block, count, size, false)
#define FREE(name) ROW(name, ENTRY_FREE, 1, 0, 0, false)
#define OPERATOR_NEW(name, aligned) NEW(name, 0, 1),
#define OPERATOR_DELETE(name, unused) FREE(name),

/* A module that lacks an allocator's first function is not searched for its others. */
static const struct entry_point standard[] = {
    ALLOCATE(malloc, 0, 1),
    ALLOCATE(valloc, 0, 1),
    ALLOCATE(pvalloc, 0, 1),
    ALLOCATE(calloc, 1, 2),
    ALLOCATE(memalign, 0, 2),
    ALLOCATE(aligned_alloc, 0, 2),
    ROW(posix_memalign, ENTRY_ALLOCATE, 1, 0, 3, true),
    RESIZE(realloc, 1, 0, 2),
    RESIZE(reallocarray, 1, 2, 3),
    ROW(strdup, ENTRY_COPY, 0, 0, 0, false),
    ROW(strndup, ENTRY_COPY, 0, 0, 0, false),
    FREE(free),
    NEW_FORMS(OPERATOR_NEW)
    DELETE_FORMS(OPERATOR_DELETE)
};

/* Those of glibc and of other systems' libcs, which any module with a malloc may have. */
static const struct entry_point extensions[] = {
    ALLOCATE(__libc_malloc, 0, 1),
    ALLOCATE(__libc_valloc, 0, 1),
    ALLOCATE(__libc_pvalloc, 0, 1),
    ALLOCATE(__libc_calloc, 1, 2),
    ALLOCATE(__libc_memalign, 0, 2),
    ALLOCATE(_aligned_malloc, 0, 2),
    ROW(__posix_memalign, ENTRY_ALLOCATE, 1, 0, 3, true),
    RESIZE(__libc_realloc, 1, 0, 2),
    ROW(reallocf, ENTRY_RESIZE_OR_FREE, 1, 0, 2, false),
    ROW(reallocarr, ENTRY_RESIZE, 1, 2, 3, true),
    FREE(cfree),
    FREE(__libc_free),
    FREE(__libc_cfree),
    FREE(vfree),
    FREE(free_sized),
    FREE(free_aligned_sized),
};

static const struct entry_point jemalloc[] = {
    ALLOCATE(mallocx, 0, 1),
    RESIZE(rallocx, 1, 0, 2),
    ROW(xallocx, ENTRY_EXTEND, 1, 0, 2, false),
    FREE(dallocx),
    FREE(sdallocx),
    ROW(mallctl, ENTRY_CONTROL_BY_NAME, 0, 0, 0, false),
    ROW(mallctlbymib, ENTRY_CONTROL_BY_MIB, 0, 0, 0, false),
};

static const struct entry_point prefixed_jemalloc[] = {
    ALLOCATE(je_mallocx, 0, 1),
    RESIZE(je_rallocx, 1, 0, 2),
    ROW(je_xallocx, ENTRY_EXTEND, 1, 0, 2, false),
    FREE(je_dallocx),
    FREE(je_sdallocx),
    ROW(je_mallctl, ENTRY_CONTROL_BY_NAME, 0, 0, 0, false),
    ROW(je_mallctlbymib, ENTRY_CONTROL_BY_MIB, 0, 0, 0, false),
    ALLOCATE(je_malloc, 0, 1),
    ALLOCATE(je_valloc, 0, 1),
    ALLOCATE(je_pvalloc, 0, 1),
    ALLOCATE(je_calloc, 1, 2),
    ALLOCATE(je_memalign, 0, 2),
    ALLOCATE(je_aligned_alloc, 0, 2),
    ROW(je_posix_memalign, ENTRY_ALLOCATE, 1, 0, 3, true),
    RESIZE(je_realloc, 1, 0, 2),
    FREE(je_free),
    FREE(je_free_sized),
    FREE(je_free_aligned_sized),
};

static const struct entry_point tcmalloc[] = {
    ALLOCATE(tc_malloc, 0, 1),
    ALLOCATE(tc_malloc_skip_new_handler, 0, 1),
    ALLOCATE(tc_valloc, 0, 1),
    ALLOCATE(tc_pvalloc, 0, 1),
    ALLOCATE(tc_calloc, 1, 2),
    ALLOCATE(tc_memalign, 0, 2),
    ROW(tc_posix_memalign, ENTRY_ALLOCATE, 1, 0, 3, true),
    RESIZE(tc_realloc, 1, 0, 2),
    NEW(tc_new, 0, 1),
    NEW(tc_new_nothrow, 0, 1),
    NEW(tc_new_aligned, 0, 1),
    NEW(tc_new_aligned_nothrow, 0, 1),
    NEW(tc_newarray, 0, 1),
    NEW(tc_newarray_nothrow, 0, 1),
    NEW(tc_newarray_aligned, 0, 1),
    NEW(tc_newarray_aligned_nothrow, 0, 1),
    FREE(tc_free),
    FREE(tc_cfree),
    FREE(tc_free_sized),
    FREE(tc_free_aligned_sized),
    FREE(tc_delete),
    FREE(tc_delete_nothrow),
    FREE(tc_delete_sized),
    FREE(tc_delete_aligned),
    FREE(tc_delete_aligned_nothrow),
    FREE(tc_delete_sized_aligned),
    FREE(tc_deletearray),
    FREE(tc_deletearray_nothrow),
    FREE(tc_deletearray_sized),
    FREE(tc_deletearray_aligned),
    FREE(tc_deletearray_aligned_nothrow),
    FREE(tc_deletearray_sized_aligned),
};

static const struct entry_point mimalloc[] = {
    ALLOCATE(mi_malloc, 0, 1),
    ALLOCATE(mi_malloc_aligned, 0, 1),
    ALLOCATE(mi_malloc_aligned_at, 0, 1),
    ALLOCATE(mi_zalloc, 0, 1),
    ALLOCATE(mi_zalloc_aligned, 0, 1),
    ALLOCATE(mi_zalloc_aligned_at, 0, 1),
    ALLOCATE(mi_malloc_small, 0, 1),
    ALLOCATE(mi_zalloc_small, 0, 1),
    ALLOCATE(mi_valloc, 0, 1),
    ALLOCATE(mi_pvalloc, 0, 1),
    ALLOCATE(mi_calloc, 1, 2),
    ALLOCATE(mi_calloc_aligned, 1, 2),
    ALLOCATE(mi_calloc_aligned_at, 1, 2),
    ALLOCATE(mi_mallocn, 1, 2),
    ALLOCATE(mi_memalign, 0, 2),
    ALLOCATE(mi_aligned_alloc, 0, 2),
    ROW(mi_posix_memalign, ENTRY_ALLOCATE, 1, 0, 3, true),
    ALLOCATE(mi_heap_malloc, 0, 2),
    ALLOCATE(mi_heap_malloc_aligned, 0, 2),
    ALLOCATE(mi_heap_malloc_aligned_at, 0, 2),
    ALLOCATE(mi_heap_zalloc, 0, 2),
    ALLOCATE(mi_heap_zalloc_aligned, 0, 2),
    ALLOCATE(mi_heap_zalloc_aligned_at, 0, 2),
    ALLOCATE(mi_heap_malloc_small, 0, 2),
    ALLOCATE(mi_heap_calloc, 2, 3),
    ALLOCATE(mi_heap_calloc_aligned, 2, 3),
    ALLOCATE(mi_heap_calloc_aligned_at, 2, 3),
    ALLOCATE(mi_heap_mallocn, 2, 3),
    NEW(mi_new, 0, 1),
    NEW(mi_new_nothrow, 0, 1),
    NEW(mi_new_aligned, 0, 1),
    NEW(mi_new_aligned_nothrow, 0, 1),
    NEW(mi_new_n, 1, 2),
    NEW(mi_heap_alloc_new, 0, 2),
    NEW(mi_heap_alloc_new_n, 2, 3),
    ROW(mi_strdup, ENTRY_COPY, 0, 0, 0, false),
    ROW(mi_strndup, ENTRY_COPY, 0, 0, 0, false),
    ROW(mi_mbsdup, ENTRY_COPY, 0, 0, 0, false),
    ROW(mi_heap_strdup, ENTRY_COPY, 0, 0, 0, false),
    ROW(mi_heap_strndup, ENTRY_COPY, 0, 0, 0, false),
    ROW(mi_dupenv_s, ENTRY_COPY, 1, 0, 0, true),
    ROW(mi_wcsdup, ENTRY_COPY_WIDE, 0, 0, 0, false),
    ROW(mi_realpath, ENTRY_COPY_PATH, 2, 0, 0, false),
    ROW(mi_heap_realpath, ENTRY_COPY_PATH, 3, 0, 0, false),
    RESIZE(mi_realloc, 1, 0, 2),
    RESIZE(mi_realloc_aligned, 1, 0, 2),
    RESIZE(mi_realloc_aligned_at, 1, 0, 2),
    RESIZE(mi_rezalloc, 1, 0, 2),
    RESIZE(mi_rezalloc_aligned, 1, 0, 2),
    RESIZE(mi_rezalloc_aligned_at, 1, 0, 2),
    RESIZE(mi_expand, 1, 0, 2),
    RESIZE(mi__expand, 1, 0, 2),
    RESIZE(mi_new_realloc, 1, 0, 2),
    RESIZE(mi_recalloc, 1, 2, 3),
    RESIZE(mi_recalloc_aligned, 1, 2, 3),
    RESIZE(mi_recalloc_aligned_at, 1, 2, 3),
    RESIZE(mi_reallocn, 1, 2, 3),
    RESIZE(mi_reallocarray, 1, 2, 3),
    RESIZE(mi_aligned_recalloc, 1, 2, 3),
    RESIZE(mi_aligned_offset_recalloc, 1, 2, 3),
    RESIZE(mi_new_reallocn, 1, 2, 3),
    RESIZE(mi_heap_realloc, 2, 0, 3),
    RESIZE(mi_heap_realloc_aligned, 2, 0, 3),
    RESIZE(mi_heap_realloc_aligned_at, 2, 0, 3),
    RESIZE(mi_heap_rezalloc, 2, 0, 3),
    RESIZE(mi_heap_rezalloc_aligned, 2, 0, 3),
    RESIZE(mi_heap_rezalloc_aligned_at, 2, 0, 3),
    RESIZE(mi_heap_recalloc, 2, 3, 4),
    RESIZE(mi_heap_recalloc_aligned, 2, 3, 4),
    RESIZE(mi_heap_recalloc_aligned_at, 2, 3, 4),
    RESIZE(mi_heap_reallocn, 2, 3, 4),
    ROW(mi_reallocarr, ENTRY_RESIZE, 1, 2, 3, true),
    ROW(mi_reallocf, ENTRY_RESIZE_OR_FREE, 1, 0, 2, false),
    ROW(mi_heap_reallocf, ENTRY_RESIZE_OR_FREE, 2, 0, 3, false),
    FREE(mi_free),
    FREE(mi_cfree),
    FREE(mi_free_size),
    FREE(mi_free_aligned),
    FREE(mi_free_size_aligned),
    ROW(mi_heap_new, ENTRY_INTERNAL, 0, 0, 0, false),
    ROW(mi_heap_new_in_arena, ENTRY_INTERNAL, 0, 0, 0, false),
    ROW(mi_heap_new_ex, ENTRY_INTERNAL, 0, 0, 0, false),
    ROW(mi_heap_destroy, ENTRY_FREE_HEAP, 0, 0, 0, false),
    ALLOCATE(mi_umalloc, 0, 1),
    ALLOCATE(mi_umalloc_aligned, 0, 1),
    ALLOCATE(mi_uzalloc_aligned, 0, 1),
    ALLOCATE(mi_umalloc_small, 0, 1),
    ALLOCATE(mi_uzalloc_small, 0, 1),
    ALLOCATE(mi_ucalloc, 1, 2),
    RESIZE(mi_urealloc, 1, 0, 2),
    FREE(mi_ufree),
    FREE(mi_free_small),
    ALLOCATE(mi_theap_malloc, 0, 2),
    ALLOCATE(mi_theap_zalloc, 0, 2),
    ALLOCATE(mi_theap_malloc_small, 0, 2),
    ALLOCATE(mi_theap_zalloc_small, 0, 2),
    ALLOCATE(mi_theap_malloc_aligned, 0, 2),
    ALLOCATE(mi_theap_calloc, 2, 3),
    RESIZE(mi_theap_realloc, 2, 0, 3),
};
/* clang-format on */

static const struct family {
    const char *allocator;
    const struct entry_point *points;
    size_t count;
} families[] = {
    {"jemalloc", jemalloc, ARRAY_SIZE(jemalloc)},
    {"jemalloc", prefixed_jemalloc, ARRAY_SIZE(prefixed_jemalloc)},
    {"tcmalloc", tcmalloc, ARRAY_SIZE(tcmalloc)},
    {"mimalloc", mimalloc, ARRAY_SIZE(mimalloc)},
};

static void find_each(const struct link_map *module, const struct entry_point *points, size_t count,
                      entry_taker *take)
{
    for (const struct entry_point *point = points; point < points + count; point++) {
        void *address = dynsym_address(module, point->name);
        /* glibc keeps it for old programs alone, so it has no default version. */
        if (!address && strcmp(point->name, "cfree") == 0)
            address = dynsym_address(module, "__libc_free");
        if (address)
            take(&(struct entry){point, module, (uintptr_t)address});
    }
}

void entry_points_find(const struct link_map *module, bool with_standard, entry_taker *take)
{
    if (dynsym_in(module, standard->name)) {
        find_each(module, standard, with_standard ? ARRAY_SIZE(standard) : 0, take);
        find_each(module, extensions, ARRAY_SIZE(extensions), take);
    }
    for (const struct family *each = families; each < families + ARRAY_SIZE(families); each++) {
        if (dynsym_in(module, each->points->name))
            find_each(module, each->points, each->count, take);
    }
}

const char *entry_points_allocator(const struct link_map *module)
{
    for (const struct family *each = families; each < families + ARRAY_SIZE(families); each++) {
        if (dynsym_in(module, each->points->name))
            return each->allocator;
    }
    return NULL;
}
