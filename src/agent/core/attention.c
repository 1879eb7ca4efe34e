#include "agent/core/attention.h"

#include "agent/core/session.h"
#include "agent/core/threads/thread.h"

static void attend(void *unused)
{
    (void)unused;
    if (!session_is_this_process() ||
        !(atomic_fetch_and(&agent_control->mode, ~(uint32_t)MODE_ATTENTION) & MODE_ATTENTION))
        return;
    AGENT_EACH_PART (part) {
        if (part->attend)
            part->attend();
    }
}

void attention_give(void)
{
    thread_run_inside(attend, NULL);
}
