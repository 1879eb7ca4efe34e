#include "agent/core/last_survey.h"

#include "agent/core/session.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"
#include "common/memory.h"
#include "common/survey.h"

#include <unistd.h>

/* Other threads may still be moving memory, which spoils a survey. */
enum { ATTEMPTS = 3 };
/* A survey would add a third to the life of a command such as `true`, and find little to explain.
 */
enum { BRIEF_NS = 20 * 1000 * 1000, SMALL_BYTES = 8 << 20 };

static _Atomic bool is_required;

void last_survey_require(void)
{
    if (!is_required)
        is_required = true;
}

static bool is_worth_it(void)
{
    return is_required || agent_runtime != RUNTIME_NATIVE ||
           agent_settings.root_pid == (uint64_t)getpid() ||
           atomic_load(&agent_control->ending_ns) >= BRIEF_NS || session_last_rss() >= SMALL_BYTES;
}

static void take(void *thread, const struct survey_piece *piece)
{
    thread_emit_event(thread, &(struct event){.kind = EVENT_RESIDENT,
                                              .field = {piece->address, piece->size,
                                                        piece->resident_bytes, piece->area}});
}

static void take_survey(void *thread)
{
    struct survey_buffers *buffers = memory_get(sizeof *buffers);
    for (int attempt = 0; buffers && attempt < ATTEMPTS; attempt++) {
        thread_emit_event(thread, &(struct event){.kind = EVENT_SURVEY});
        /* Not /proc/self, which is empty once the main thread has ended. */
        if (survey_process("/proc/thread-self", buffers, take, thread)) {
            thread_emit_event(thread, &(struct event){.kind = EVENT_SURVEY_END});
            break;
        }
    }
    memory_put(buffers, sizeof *buffers);
}

static void survey(void)
{
    /* A handler that exits may have interrupted the agent. */
    if (thread_slot.state != THREAD_OUTSIDE || !is_worth_it())
        return;
    struct thread *thread =
        agent_control->mode & (CLASS_ALLOC | MODE_FREES) ? thread_enter(0) : NULL;
    if (!thread)
        return;
    struct host_state host = host_save();
    side_stack_run(take_survey, thread);
    host_restore(host);
    thread_leave();
}

const struct agent_part last_survey_part = {.at_exit = survey};
