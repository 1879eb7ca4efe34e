#include "agent/core/threads/thread_slabs.h"

#include "agent/core/budget.h"

#include <sys/mman.h>

enum { SLAB_GROWTH = 4 };

struct thread_slab {
    struct thread_slab *earlier;
    size_t size, count;
    _Atomic size_t holders; /* once it is retired */
    struct thread threads[];
};

static PER_IMAGE struct thread_slab *latest;
static PER_IMAGE size_t size_of_slabs;

static bool add_slab(size_t size)
{
    if (!budget_take(size))
        return false;
    struct thread_slab *slab =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab != MAP_FAILED && madvise(slab, size, MADV_WIPEONFORK) == 0) {
        *slab = (struct thread_slab){latest, .size = size};
        latest = slab;
        size_of_slabs += size;
        return true;
    }
    if (slab != MAP_FAILED)
        munmap(slab, size);
    budget_give_back(size);
    return false;
}

struct thread *thread_slabs_carve(void)
{
    size_t least = latest ? 16 * PAGE_BYTES : PAGE_BYTES;
    size_t ample = size_of_slabs / SLAB_GROWTH & -(size_t)PAGE_BYTES;
    bool has_room =
        latest && (char *)&latest->threads[latest->count + 1] <= (char *)latest + latest->size;
    if (!has_room && !(ample > least && add_slab(ample)) && !add_slab(least))
        return NULL;
    return &latest->threads[latest->count++];
}

static void release(struct thread_slab *slab)
{
    if (atomic_fetch_sub(&slab->holders, 1) == 1)
        munmap(slab, slab->size);
}

void thread_slabs_retire(bool (*is_alive)(const struct thread *thread))
{
    while (latest) {
        struct thread_slab *slab = latest;
        latest = slab->earlier;
        slab->holders = 1;
        for (struct thread *thread = slab->threads; thread < slab->threads + slab->count;
             thread++) {
            slab->holders += is_alive(thread);
            *thread = (struct thread){.retired_slab = slab};
        }
        release(slab);
    }
}

void thread_slabs_release(const struct thread *retired)
{
    release(retired->retired_slab);
}
