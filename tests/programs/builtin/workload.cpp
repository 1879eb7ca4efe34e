/*
 * Allocates known amounts through each way in, once for each line of its input. With "spin",
 * threads meanwhile allocate without a pause, and check their blocks. With "fork", a child does the
 * work.
 */
#include "../keep.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

struct alignas(64) Wide {
    char bytes[128];
};

static void *kept[4096];
static size_t kept_count;
static std::atomic<bool> is_over;

extern "C" {
SITE void by_malloc()
{
    for (int i = 0; i < 1000; i++)
        free(keep(malloc(100)));
    kept[kept_count++] = keep(malloc(50));
}

SITE void by_calloc()
{
    kept[kept_count++] = keep(calloc(7, 30));
}

SITE void by_realloc()
{
    free(keep(realloc(keep(malloc(10)), 5000)));
}

SITE void by_memalign()
{
    void *block;
    if (posix_memalign(&block, 256, 300) == 0)
        kept[kept_count++] = block;
}

SITE void by_new()
{
    for (int i = 0; i < 500; i++)
        delete static_cast<long *>(keep(new long));
    delete[] static_cast<char *>(keep(new char[100000]));
    delete static_cast<Wide *>(keep(new Wide));
    kept[kept_count++] = keep(new (std::nothrow) char[33]);
}

SITE void by_failing_new()
{
    kept[0] = keep(malloc(1000));
    std::set_new_handler([] {
        free(kept[0]);
        std::set_new_handler(nullptr);
    });
    try {
        keep(operator new(reinterpret_cast<size_t>(keep(nullptr)) + (size_t{1} << 60)));
    } catch (const std::bad_alloc &) {
        kept[0] = keep(new char[9]);
    }
}

SITE void *spin(void *)
{
    for (size_t size = 16; !is_over; size = size % 4000 + 16) {
        auto *block = static_cast<size_t *>(keep(malloc(size)));
        *block = size;
        delete static_cast<long *>(keep(new long));
        if (*static_cast<size_t *>(keep(block)) != size)
            abort();
        free(block);
    }
    return nullptr;
}
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    pthread_t threads[2];
    bool spins = !strcmp(mode, "spin");
    for (size_t i = 0; spins && i < 2; i++)
        pthread_create(&threads[i], nullptr, spin, nullptr);
    if (!strcmp(mode, "fork") && fork())
        return wait(nullptr) < 0;
    dprintf(1, "%p\n", reinterpret_cast<void *>(malloc));
    if (!strcmp(mode, "fail"))
        by_failing_new();
    if (!strcmp(mode, "busy"))
        spin(nullptr);
    for (char line; read(0, &line, 1) == 1; dprintf(1, "done\n")) {
        by_malloc();
        by_calloc();
        by_realloc();
        by_memalign();
        by_new();
    }
    is_over = true;
    for (size_t i = 0; spins && i < 2; i++)
        pthread_join(threads[i], nullptr);
    return !keep(kept);
}
