/*
 * The functions of sanitizer/lsan_interface.h, which programs reach through weak references or
 * dlsym. Where a real sanitizer is loaded behind the agent, it gets each call too.
 */
#include "agent/core/modules/dynsym.h"
#include "agent/core/threads/thread.h"
#include "agent/native/scan/scan.h"

#define FUNCTIONS(X)                                                                               \
    X(void, disable, (void))                                                                       \
    X(void, enable, (void))                                                                        \
    X(void, ignore_object, (const void *block))                                                    \
    X(void, register_root_region, (const void *start, size_t size))                                \
    X(void, unregister_root_region, (const void *start, size_t size))                              \
    X(void, do_leak_check, (void))                                                                 \
    X(int, do_recoverable_leak_check, (void))

#define DECLARE(result, name, parameters)                                                          \
    EXPORT result lsan_##name parameters __asm__("__lsan_" #name);                                 \
    static __typeof__(lsan_##name) *real_##name;
#define FIND(result, name, parameters) real_##name = dynsym_address(sanitizer, "__lsan_" #name);

FUNCTIONS(DECLARE)

static THREAD_LOCAL unsigned disabled_depth;

static void find(void)
{
    const struct link_map *sanitizer = dynsym_behind("__lsan_ignore_object");
    FUNCTIONS(FIND)
}

/* Also starts the agent, so the real functions are known afterwards. */
static void emit(struct event event)
{
    struct thread *thread = thread_enter(0);
    if (!thread)
        return;
    if (agent_runtime == RUNTIME_NATIVE)
        thread_emit_event(thread, &event);
    thread_leave();
}

void lsan_disable(void)
{
    if (disabled_depth++ == 0)
        emit((struct event){.kind = EVENT_IGNORE, .field = {IGNORE_BEGIN}});
    if (real_disable)
        real_disable();
}

void lsan_enable(void)
{
    if (disabled_depth && --disabled_depth == 0)
        emit((struct event){.kind = EVENT_IGNORE, .field = {IGNORE_END}});
    if (real_enable)
        real_enable();
}

void lsan_ignore_object(const void *block)
{
    emit((struct event){.kind = EVENT_IGNORE, .field = {IGNORE_BLOCK, (uintptr_t)block}});
    if (real_ignore_object)
        real_ignore_object(block);
}

void lsan_register_root_region(const void *start, size_t size)
{
    emit((struct event){.kind = EVENT_ROOT_REGION, .field = {(uintptr_t)start, size, true}});
    if (real_register_root_region)
        real_register_root_region(start, size);
}

void lsan_unregister_root_region(const void *start, size_t size)
{
    emit((struct event){.kind = EVENT_ROOT_REGION, .field = {(uintptr_t)start, size, false}});
    if (real_unregister_root_region)
        real_unregister_root_region(start, size);
}

void lsan_do_leak_check(void)
{
    thread_ensure_started();
    if (real_do_leak_check)
        real_do_leak_check();
    else
        scan_instead_of_exit("__lsan_do_leak_check");
}

int lsan_do_recoverable_leak_check(void)
{
    thread_ensure_started();
    return real_do_recoverable_leak_check ? real_do_recoverable_leak_check()
                                          : scan_finds_leaks("__lsan_do_recoverable_leak_check");
}

/* The child's thread is a new one to the daemon. */
static void tell_again(void)
{
    if (!disabled_depth)
        return;
    thread_leave();
    emit((struct event){.kind = EVENT_IGNORE, .field = {IGNORE_BEGIN}});
    thread_set_state(THREAD_DELEGATING);
}

const struct agent_part lsan_part = {.find = find, .forked = tell_again};
