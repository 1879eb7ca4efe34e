/* Frees a whole heap of mimalloc or arena of jemalloc, which it finds by weak references. */
#include <stdio.h>
#include <string.h>

#define WEAK __attribute__((weak))

WEAK void *mi_heap_new(void);
WEAK void *mi_heap_malloc(void *heap, size_t size);
WEAK void mi_heap_destroy(void *heap);
WEAK int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
WEAK int mallctlnametomib(const char *name, size_t *mib, size_t *length);
WEAK int mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size, void *new,
                      size_t new_size);

int main(int argc, char **argv)
{
    if (argc < 2 || !strcmp(argv[1], "heap")) {
        void *heap = mi_heap_new();
        mi_heap_malloc(heap, 100);
        mi_heap_destroy(heap);
        return 0;
    }
    unsigned arena;
    char name[64];
    size_t mib[3];
    mallctl("arenas.create", &arena, &(size_t){sizeof arena}, NULL, 0);
    snprintf(name, sizeof name, "arena.%u.%s", arena, strcmp(argv[1], "mib") ? argv[1] : "reset");
    if (!strcmp(argv[1], "reset") || !strcmp(argv[1], "destroy"))
        return mallctl(name, NULL, NULL, NULL, 0);
    return mallctlnametomib(name, mib, &(size_t){3}) || mallctlbymib(mib, 3, NULL, NULL, NULL, 0);
}
