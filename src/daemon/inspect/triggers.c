/* Takes the heapshots that --heapshot-every and --heapshot-at-rss ask for. */
#include "common/clock.h"
#include "daemon/inspect/features.h"
#include "daemon/sessions/runs.h"
#include "daemon/sources/collector.h"
#include "decode/profile/process.h"

struct triggers {
    const char *taking; /* the name of the heapshot that is under way, or NULL */
    uint64_t timer_start_ns;
    bool above_limit;
};

/* On a thread of its own, because a heapshot needs the session's thread to go on reading. */
static void *take_heapshot(void *argument)
{
    struct session *session = argument;
    struct triggers *triggers = session_feature(session, &triggers_feature);
    struct event command = {
        .kind = EVENT_HEAPSHOT, .text = triggers->taking, .text_size = strlen(triggers->taking)};
    struct error error;
    int rc = session_command(session, &command, &error);

    session_lock(session);
    if (rc < 0 && rc != -ESRCH && session->phase == SESSION_RUNNING)
        session_warn(session, false, "a triggered heapshot failed: %.900s", error.message);
    /* Counted from its end, so that slow heapshots leave the program time to run. */
    if (strcmp(triggers->taking, "timer") == 0)
        triggers->timer_start_ns = clock_now_ns();
    triggers->taking = NULL;
    session_unlock(session);
    session_release(session);
    return NULL;
}

static bool start(struct session *session, struct triggers *triggers, const char *name)
{
    triggers->taking = name;
    if (thread_spawn(take_heapshot, session_retain(session)) == 0)
        return true;
    triggers->taking = NULL;
    session_release(session);
    return false;
}

static void tick(struct session *session, void *state, bool asked)
{
    (void)asked;
    struct triggers *triggers = state;
    if (!session->run || triggers->taking)
        return;
    uint64_t period_ns = session->run->options.heapshot_period_ns;
    uint64_t limit = session->run->options.heapshot_rss_bytes;
    uint64_t rss_bytes = session->profile->process->row.rss_bytes;
    if (!triggers->timer_start_ns)
        triggers->timer_start_ns = session->collector->lanes.start_ns;

    /* A process that hovers at the limit gets one heapshot, not a stream of them. */
    triggers->above_limit &= rss_bytes >= limit - limit / 10;
    if (limit && rss_bytes >= limit && !triggers->above_limit)
        triggers->above_limit = start(session, triggers, "rss");
    else if (period_ns && clock_now_ns() - triggers->timer_start_ns >= period_ns)
        start(session, triggers, "timer");
}

const struct feature triggers_feature = {sizeof(struct triggers), .tick = tick};
