/* Loses 300 blocks whose pointers stay in freed memory, and then keeps that memory unwritten. */
#include <cstdlib>
#include <cstring>
#include <malloc.h>

enum { COUNT = 300, SIZE = COUNT * sizeof(void *) };

static void *volatile kept;

static __attribute__((noinline)) void lose()
{
    auto *table = static_cast<void *volatile *>(malloc(SIZE));
    for (int i = 0; i < COUNT; i++)
        table[i] = malloc(40);
    free(const_cast<void **>(table));
}

int main(int count, char **arguments)
{
    const char *way = arguments[count - 1];
    void *block = strdup("the start of a block that grows");
    kept = block;
    lose();
    if (strcmp(way, "realloc") == 0) {
        kept = block = realloc(block, SIZE);
        return strcmp(static_cast<char *>(block), "the start of a block that grows");
    }
    free(block);
    if (strcmp(way, "posix_memalign") == 0 && posix_memalign(&block, 32, SIZE / 2) == 0)
        kept = block;
    else if (strcmp(way, "new") == 0)
        kept = new char[SIZE];
    else
        kept = strcmp(way, "memalign") == 0 ? memalign(64, SIZE / 2) : malloc(SIZE);
    return 0;
}
