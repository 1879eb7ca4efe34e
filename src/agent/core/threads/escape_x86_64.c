#include "agent/core/threads/escape.h"

#include "agent/core/modules/loader.h"
#include "agent/core/session.h"
#include "agent/core/signal_x86_64.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/mutex.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"

#include <unwind.h>

/* The kernel puts more than this between a handler and the code that it interrupts. */
enum { MIN_SIGNAL_FRAME_BYTES = 1024 };
enum { MAX_FRAMES_TO_HOOK = 1 << 16, MAX_SUSPENDED_HOOKS = 256 };

/* What lies between the calling hook and one further up the stack. */
struct search {
    uintptr_t target;
    uintptr_t last_sp; /* 0 while the walk is still in the calling hook */
    size_t depth;
    bool has_target, has_signal, has_hook, has_end;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument)
{
    struct search *search = argument;
    int was_interrupted;
    uintptr_t pc = _Unwind_GetIPInfo(context, &was_interrupted);
    uintptr_t sp = _Unwind_GetCFA(context);
    bool is_ours = agent_holds(pc);
    if (is_ours && !search->last_sp)
        return _URC_NO_REASON;
    /* A handler may have a stack of its own, so the gap above its frames is no frame. */
    uintptr_t low = was_interrupted || !search->last_sp ? sp : search->last_sp;
    search->has_target |= search->target >= low && search->target <= sp;
    search->has_signal |= was_interrupted != 0;
    search->has_hook = is_ours;
    search->has_end = !pc;
    search->last_sp = sp;
    return is_ours || ++search->depth == MAX_FRAMES_TO_HOOK ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void unwind(void *search)
{
    _Unwind_Backtrace(visit, search);
}

static struct search search_stack(uintptr_t target)
{
    struct search search = {.target = target};
    int error_number = errno;
    side_stack_run_in_handler(unwind, &search);
    errno = error_number;
    return search;
}

/* Returns false if a table that all threads share may be half changed. */
static bool release_locks(void)
{
    bool is_sound = definitions_abandon();
    loader_abandon();
    AGENT_EACH_PART (part) {
        if (part->escaped)
            is_sound &= part->escaped();
    }
    return is_sound;
}

/* Returns false if the thread cannot go on recording. */
static bool repair_thread(bool was_recording, bool was_on_slow_path, bool may_return)
{
    static PER_IMAGE _Atomic unsigned suspended_hooks;
    if (may_return && (was_recording || was_on_slow_path)) {
        /* The hook keeps its lane and its cache, and the thread takes new ones. */
        thread_disown();
        return atomic_fetch_add(&suspended_hooks, 1) < MAX_SUSPENDED_HOOKS;
    }
    thread_repair(thread_slot.thread, was_recording && was_on_slow_path);
    return true;
}

static void warn(bool goes_on)
{
    static PER_IMAGE _Atomic bool has_warned;
    if (!goes_on)
        definitions_warn(true, 0,
                         "recording has stopped, because a signal handler left Tapline's agent "
                         "in the middle of a change and did not return");
    else if (!atomic_exchange(&has_warned, true))
        definitions_warn(true, 0,
                         "some events may have been missed: a handler jumped or threw out of a "
                         "call that was being recorded");
}

static void escape(bool may_return)
{
    uint64_t signals = signal_block_asynchronous();
    bool was_recording = thread_slot.state == THREAD_RECORDING;
    bool was_on_slow_path = host_abandon();
    struct host_state host = host_save();
    /* It will happen again. */
    mutex_keep_handlers_out();
    bool goes_on = release_locks();
    if (session_is_open()) {
        goes_on &= repair_thread(was_recording, was_on_slow_path, may_return);
        warn(goes_on);
        if (!goes_on)
            session_decline();
    }
    host_restore(host);
    thread_abandon();
    signal_set_mask(signals);
}

bool escape_leaves_hook(uintptr_t target)
{
    return !search_stack(target).has_target;
}

void escape_before_jump(uintptr_t target, bool may_return)
{
    if (agent_runtime == RUNTIME_NATIVE && escape_leaves_hook(target))
        escape(may_return);
}

void escape_examine_reentry(void)
{
    bool is_missed = thread_slot.state == THREAD_RECORDING;
    if (agent_runtime == RUNTIME_NATIVE && session_is_open() &&
        (is_missed || thread_depth_inside() >= MIN_SIGNAL_FRAME_BYTES)) {
        struct search search = search_stack(0);
        if (search.has_end) {
            escape(true);
            return;
        }
        is_missed |= search.has_signal || !search.has_hook;
    }
    if (is_missed)
        atomic_fetch_add(&agent_control->missed_events, 1);
}

/*
 * An unwinder calls this for each frame that has set the thread's state. It leaves the context
 * alone, which belongs to the program's unwinder and not to the agent's.
 */
INTERNAL _Unwind_Reason_Code escape_personality(int version, _Unwind_Action actions);

__attribute__((used)) _Unwind_Reason_Code escape_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE && thread_slot.state != THREAD_OUTSIDE &&
        agent_runtime == RUNTIME_NATIVE)
        escape(false);
    return _URC_CONTINUE_UNWIND;
}
