#include "agent/native/locks/waits.h"

#include "agent/core/modules/loader.h"
#include "agent/core/threads/escape.h"

#include <unwind.h>

enum { ROOM_FOR_HOLDING = 256 };

THREAD_LOCAL const void *wait_pending;

struct thread *waits_register_thread(void)
{
    struct thread *thread = thread_enter(CLASS_LOCKS);
    if (thread)
        thread_leave();
    return thread;
}

void waits_leave(struct thread *thread)
{
    if (UNLIKELY(thread->lane.limit - thread->lane.cursor <= ROOM_FOR_HOLDING)) {
        struct host_state host = host_save();
        lane_make_room(&thread->lane, ROOM_FOR_HOLDING);
        host_restore(host);
    }
    thread_leave();
}

static uint32_t location_of(struct thread *thread, const void *lock)
{
    if (!loader_module_at(lock, NULL))
        return 0;
    struct host_state host = host_save();
    struct stack_cache *cache = stacks_borrow(&thread->stacks);
    uint32_t location = walk_code_point(cache->walk, (uintptr_t)lock).location;
    stacks_give_back(cache);
    host_restore(host);
    return location;
}

static void put(struct thread *thread, enum event_kind kind, uint64_t tick, const uint64_t *fields)
{
    struct lane *lane = &thread->lane;
    lane_commit(lane, codec_put(&lane->codec, lane->cursor, kind, tick, fields));
}

/* Returns the thread, still inside the agent, or NULL. */
static struct thread *contend(const struct wait *wait, const uint64_t *frame)
{
    struct thread *thread = thread_enter(CLASS_LOCKS);
    if (!thread)
        return NULL;
    thread_set_state(THREAD_RECORDING);
    uint64_t fields[EVENT_MAX_FIELDS] = {(uintptr_t)wait->lock, thread_stack(thread, frame),
                                         wait->type, wait->flags};
    fields[LOCK_LOCATION] = location_of(thread, wait->lock);
    uint64_t tick = thread_new_tick(thread, EVENT_LOCK_CONTENDED);
    /* Read after the tick: any later change of owner is an event that sorts after this one. */
    if (wait->owner_tid)
        fields[LOCK_OWNER_TID] =
            (uint32_t)__atomic_load_n(wait->owner_tid + tick_dependency(tick), __ATOMIC_RELAXED);
    put(thread, EVENT_LOCK_CONTENDED, tick, fields);
    return thread;
}

bool wait_begin(const struct wait *wait, const uint64_t *frame)
{
    struct thread *thread = contend(wait, frame);
    if (thread) {
        wait_pending = wait->lock;
        waits_leave(thread);
    }
    return thread;
}

void wait_end(const struct wait *wait, bool acquired)
{
    wait_pending = NULL;
    struct thread *thread = thread_enter(0);
    if (!thread)
        return;
    thread_set_state(THREAD_RECORDING);
    enum event_kind kind = acquired ? EVENT_LOCK_ACQUIRED : EVENT_LOCK_FAILED;
    put(thread, kind, thread_new_tick(thread, kind),
        (uint64_t[EVENT_MAX_FIELDS]){(uintptr_t)wait->lock});
    thread_leave();
}

static void abandon(void)
{
    wait_end(&(struct wait){.lock = wait_pending}, false);
}

void wait_before_jump(uintptr_t target)
{
    if (escape_leaves_hook(target))
        abandon();
}

INTERNAL _Unwind_Reason_Code wait_personality(int version, _Unwind_Action actions);

/* Not a cleanup, which would hand the state of the program's unwinder to the agent's own. */
__attribute__((used)) _Unwind_Reason_Code wait_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE && wait_pending)
        abandon();
    return _URC_CONTINUE_UNWIND;
}

void wait_refused(const struct wait *wait, const uint64_t *frame)
{
    struct thread *thread = contend(wait, frame);
    if (!thread)
        return;
    put(thread, EVENT_LOCK_FAILED, thread->lane.codec.time,
        (uint64_t[EVENT_MAX_FIELDS]){(uintptr_t)wait->lock});
    waits_leave(thread);
}
