/* The agent's side of tapline.h. */
#include "agent/api/api.h"

#include "agent/api/tapline.h"
#include "agent/core/sampling/sampling.h"
#include "agent/core/session.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"
#include "agent/native/scan/scan.h"
#include "common/hash.h"

static PER_IMAGE struct map pool_ids; /* by the hash of the name; under the definitions lock */

struct switching {
    struct thread *thread;
    const char *list;
    bool on;
};

static void apply_switch(void *argument)
{
    const struct switching *switching = argument;
    const char *list = switching->list;
    bool on = switching->on;
    struct error error;
    uint32_t classes;
    if (classes_parse(list ? list : "", 0, &error, &classes) < 0) {
        definitions_warn(false, 0, "tapline_%s: %.300s", on ? "enable" : "disable", error.message);
    } else {
        /* The event goes first, since the daemon drops events of a class that it knows to be off.
         */
        struct event event = {.kind = EVENT_ENABLED};
        event.field[on ? ENABLED_ON : ENABLED_OFF] = classes;
        if (switching->thread)
            thread_emit_event(switching->thread, &event);
        shared_switch_classes(agent_control, on ? classes : 0, on ? 0 : classes);
        sampling_obey();
    }
}

static void switch_classes(const char *list, bool on)
{
    struct thread *thread = thread_enter(0);
    if (!thread && resume_is_awaited())
        thread_run_inside(apply_switch, &(struct switching){NULL, list, on});
    if (!thread)
        return;
    struct host_state host = host_save();
    side_stack_run(apply_switch, &(struct switching){thread, list, on});
    host_restore(host);
    thread_leave();
}

void api_enable(const char *classes)
{
    switch_classes(classes, true);
}

void api_disable(const char *classes)
{
    switch_classes(classes, false);
}

static void api_heapshot(const char *name)
{
    struct thread *thread = thread_enter(0);
    if (!thread)
        return;
    struct event event = {
        .kind = EVENT_HEAPSHOT, .text = name, .text_size = name ? strlen(name) : 0};
    if (!scan_now(name, (uintptr_t)api_heapshot))
        thread_emit_event(thread, &event);
    thread_leave();
}

/* 0 if the pool cannot be defined. */
static uint64_t pool_id(const char *name)
{
    static THREAD_LOCAL struct {
        uint64_t session; /* each numbers its pools anew */
        uint64_t key;
        uint64_t id;
    } last;
    struct event event = {.kind = EVENT_POOL, .text = name, .text_size = name ? strlen(name) : 0};
    uint64_t key = hash_bytes(name, event.text_size, 0);
    if (last.id && last.key == key && last.session == session_serial)
        return last.id;

    struct host_state host = host_save();
    definitions_lock();
    uint64_t id = map_get(&pool_ids, key);
    event.field[POOL_ID] = pool_ids.count + 1;
    if (!id && pool_ids.count < MAX_POOLS)
        id = definitions_number(&pool_ids, key, &event);
    definitions_unlock();
    host_restore(host);
    if (!id)
        atomic_fetch_add(&agent_control->missed_events, 1);
    last.session = session_serial;
    last.key = key;
    return last.id = id;
}

static struct thread *enter_if(uint32_t wanted)
{
    return agent_mode() & wanted ? thread_enter(wanted) : NULL;
}

static void pool_alloc(const char *pool, const void *block, size_t size)
{
    struct thread *thread = block ? enter_if(CLASS_ALLOC) : NULL;
    if (!thread)
        return;
    uint64_t id = pool_id(pool);
    if (id) {
        uint32_t stack = thread_stack(thread, __builtin_frame_address(0));
        thread_emit(thread, EVENT_POOL_ALLOC, (uint64_t[]){(uintptr_t)block, size, stack, id});
    }
    thread_leave();
}

static void pool_free(const char *pool, const void *block)
{
    struct thread *thread = block ? enter_if(MODE_FREES) : NULL;
    if (!thread)
        return;
    thread_emit(thread, EVENT_POOL_FREE, (uint64_t[]){(uintptr_t)block, pool_id(pool)});
    thread_leave();
}

static void pool_reset(const char *pool)
{
    struct thread *thread = enter_if(MODE_FREES);
    if (!thread)
        return;
    thread_emit(thread, EVENT_POOL_RESET, (uint64_t[]){pool_id(pool)});
    thread_leave();
}

EXPORT const struct tapline_calls tapline_calls_v1 = {api_enable, api_disable, api_heapshot,
                                                      pool_alloc, pool_free,   pool_reset};
