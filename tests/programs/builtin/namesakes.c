/* Functions and variables that only have the names of an allocator's. Nothing leaks. */
#include "../keep.h"

#include <stdlib.h>
#include <sys/mman.h>

struct box {
    void *contents;
};

void *volatile je_usage_info;

#ifdef ONLY_MAIN /* a library has the rest */
void *mi_malloc(const char *purpose, size_t size);
void mi_free(const char *purpose, void *block);
void *tc_malloc(int count, int size);
void tc_free(struct box *box);
#else
SITE void *mi_malloc(const char *purpose, size_t size)
{
    return keep(purpose[0] ? malloc(size) : NULL);
}

SITE void mi_free(const char *purpose, void *block)
{
    if (purpose[0])
        free(block);
}

SITE void *tc_malloc(int count, int size)
{
    return keep(malloc((size_t)count * (size_t)size));
}

SITE void tc_free(struct box *box)
{
    free(box->contents);
    free(box);
}
#endif

SITE void vfree(struct box *box)
{
    free(keep(box->contents));
    free(box);
}

SITE void **je_map_table(void)
{
    return keep(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static struct box *make_box(void)
{
    struct box *box = malloc(sizeof *box);
    box->contents = malloc(30);
    return keep(box);
}

SITE static void work(void)
{
    mi_free("text", mi_malloc("text", 100));
    free(tc_malloc(10, 20));
    tc_free(make_box());
    vfree(make_box());
    je_usage_info = malloc(5);
}

int main(void)
{
    work();
    *je_map_table() = malloc(6);
    return 0;
}
