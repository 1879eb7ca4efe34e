/*
 * Lets a program steer Tapline, and report the blocks of its own pool allocators. There is no
 * library of Tapline's to link, and without the agent the calls do nothing. See tapline(3).
 */
#ifndef TAPLINE_H
#define TAPLINE_H

#include <dlfcn.h>
#include <stddef.h>

/* `classes` is a list such as "alloc". */
#define tapline_enable(classes) (tapline_find()->enable(classes))
#define tapline_disable(classes) (tapline_find()->disable(classes))

/* `name` may be NULL. */
#define tapline_heapshot(name) (tapline_find()->heapshot(name))

/* `pool` is a name, and the same name is the same pool. A reset frees all of a pool's blocks. */
#define tapline_pool_alloc(pool, block, size) (tapline_find()->pool_alloc(pool, block, size))
#define tapline_pool_free(pool, block) (tapline_find()->pool_free(pool, block))
#define tapline_pool_reset(pool) (tapline_find()->pool_reset(pool))

/* The rest is how it works. The calls are macros so that they add no frame to a stack. */

struct tapline_calls {
    void (*enable)(const char *classes);
    void (*disable)(const char *classes);
    void (*heapshot)(const char *name);
    void (*pool_alloc)(const char *pool, const void *block, size_t size);
    void (*pool_free)(const char *pool, const void *block);
    void (*pool_reset)(const char *pool);
};

extern const struct tapline_calls tapline_preloaded_calls __asm__("tapline_calls_v1")
    __attribute__((weak, visibility("default")));

static inline void tapline_ignore(const char *text)
{
    (void)text;
}

static inline void tapline_ignore_block(const char *pool, const void *block)
{
    (void)pool, (void)block;
}

static inline void tapline_ignore_sized(const char *pool, const void *block, size_t size)
{
    (void)pool, (void)block, (void)size;
}

static inline const struct tapline_calls *tapline_find(void)
{
    static const struct tapline_calls absent = {tapline_ignore,       tapline_ignore,
                                                tapline_ignore,       tapline_ignore_sized,
                                                tapline_ignore_block, tapline_ignore};
    static const struct tapline_calls *found;
    const struct tapline_calls *calls = __atomic_load_n(&found, __ATOMIC_ACQUIRE);
    if (calls)
        return calls;
    /* The loader has bound this if the agent came first. Before glibc 2.34, dlsym would allocate.
     */
    calls = &tapline_preloaded_calls;
    if (!calls)
        calls = (const struct tapline_calls *)dlsym(NULL, "tapline_calls_v1");
    if (!calls) {
        dlerror();
        calls = &absent;
    }
    __atomic_store_n(&found, calls, __ATOMIC_RELEASE);
    return calls;
}

#endif
