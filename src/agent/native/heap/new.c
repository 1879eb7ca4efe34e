/*
 * The hooks of C++'s new and delete. No exception may pass through the agent while a thread is
 * inside it, so the hooks allocate with malloc, as the standard operators do, and hand over to the
 * real operator only when that fails. A program that replaces any operator keeps all of its own,
 * and is seen through the malloc calls that they make.
 */
#include "agent/core/modules/dynsym.h"
#include "agent/native/heap/allocator.h"
#include "agent/native/heap/clearing.h"
#include "protocol/operators.h"

#define FORM_INDEX(name, aligned) FORM##name,
#define FORM_NAME(name, aligned) #name,

enum form { NEW_FORMS(FORM_INDEX) DELETE_FORMS(FORM_INDEX) FORM_COUNT };

static const char *const names[] = {NEW_FORMS(FORM_NAME) DELETE_FORMS(FORM_NAME)};

/* Every form takes at most three integer arguments, so one signature serves for all. */
typedef void *operator_function(uintptr_t first, uintptr_t second, uintptr_t third);

static operator_function *real[FORM_COUNT];
static bool is_standard;

static void find(void)
{
    const struct link_map *of_malloc = allocator_module();
    /* A sanitizer checks that each block is released in the way that it was obtained. */
    is_standard = !allocator_is_bypassed() &&
                  !dynsym_definer(_r_debug.r_map, "__sanitizer_print_stack_trace");
    const char *absent[FORM_COUNT];
    size_t absent_count = 0;
    for (enum form form = 0; form < FORM_COUNT; form++) {
        const struct link_map *next = dynsym_behind(names[form]);
        real[form] = (operator_function *)dynsym_address(next, names[form]);
        is_standard &= dynsym_can_hook(names[form]) &&
                       (!next || next == of_malloc || dynsym_in(next, "_ZSt15get_new_handlerv") ||
                        dynsym_in(next, "_ZNSt3__14coutE"));
        if (!next)
            absent[absent_count++] = names[form];
    }
    /* A C program may load a C++ plugin later. */
    dynsym_withdraw_all(absent, absent_count);
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block = NULL;
    alignment = alignment < sizeof block ? sizeof block : alignment;
    return allocator.posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

ALWAYS_INLINE void *allocate(size_t size, bool aligned, size_t alignment)
{
    size_t at_least_one = size + !size;
    return aligned ? allocate_aligned(at_least_one, alignment) : allocator.malloc(at_least_one);
}

/* When the allocator has no block, the real operator calls the program's handler or throws. */
ALWAYS_INLINE void *or_real(void *block, enum form form, size_t size, uintptr_t second,
                            uintptr_t third)
{
    return LIKELY(block) ? block : real[form](size, second, third);
}

ALWAYS_INLINE void hook_delete(enum form form, void *block, uintptr_t second, uintptr_t third)
{
    if (UNLIKELY(!real[form]))
        thread_ensure_started();
    if (UNLIKELY(!is_standard)) {
        real[form]((uintptr_t)block, second, third);
        return;
    }
    allocator_free(block);
}

/* A function of its own records, so that a call which is not recorded pays for a small frame. */
#define DEFINE_NEW(name, aligned)                                                                  \
    static NOINLINE void *recorded##name(size_t size, uintptr_t second, uintptr_t third)           \
    {                                                                                              \
        void *block = ALLOCATOR_RECORDED(names[FORM##name], size,                                  \
                                         cleared(allocate(size, aligned, second), 0, size));       \
        return or_real(block, FORM##name, size, second, third);                                    \
    }                                                                                              \
    EXPORT void *hook##name(size_t size, uintptr_t second, uintptr_t third) __asm__(#name);        \
    void *hook##name(size_t size, uintptr_t second, uintptr_t third)                               \
    {                                                                                              \
        if (UNLIKELY(!real[FORM##name]))                                                           \
            thread_ensure_started();                                                               \
        if (UNLIKELY(!is_standard))                                                                \
            return real[FORM##name](size, second, third);                                          \
        if (UNLIKELY(allocator_wants(size)))                                                       \
            return recorded##name(size, second, third);                                            \
        return or_real(allocate(size, aligned, second), FORM##name, size, second, third);          \
    }

#define DEFINE_DELETE(name, unused)                                                                \
    EXPORT void hook##name(void *block, uintptr_t second, uintptr_t third) __asm__(#name);         \
    void hook##name(void *block, uintptr_t second, uintptr_t third)                                \
    {                                                                                              \
        hook_delete(FORM##name, block, second, third);                                             \
    }

NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)

const struct agent_part new_part = {.find = find};
