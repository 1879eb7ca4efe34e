/* Takes the heapshots that --heapshot-every and --heapshot-at-rss ask for. */
#include "common/clock.h"
#include "daemon/inspect/features.h"
#include "daemon/sessions/runs.h"
#include "daemon/sources/collector.h"
#include "decode/profile/process.h"

struct triggers {
    struct work work;
    struct session *session;
    const char *taking; /* the name of the heapshot that is under way, or NULL */
    uint64_t timer_start_ns;
    bool above_limit;
};

/* In a task of its own, because the session has to go on reading meanwhile. */
static void take_heapshot(struct work *work)
{
    struct triggers *triggers = CONTAINER_OF(work, struct triggers, work);
    struct session *session = triggers->session;
    struct event command = {
        .kind = EVENT_HEAPSHOT, .text = triggers->taking, .text_size = strlen(triggers->taking)};
    struct error error;
    session_lock(session);
    int rc = session_obey(session, &command, &error);
    if (rc < 0 && rc != -ESRCH && session->phase == SESSION_RUNNING)
        session_warn(session, false, "a triggered heapshot failed: %.900s", error.message);
    /* Counted from its end, so that slow heapshots leave the program time to run. */
    if (strcmp(triggers->taking, "timer") == 0)
        triggers->timer_start_ns = clock_now_ns();
    triggers->taking = NULL;
    session_unlock(session);
    session_release(session);
}

static void start(struct session *session, struct triggers *triggers, const char *name)
{
    triggers->taking = name;
    triggers->session = session_retain(session);
    triggers->work = (struct work){take_heapshot, .rank = RANK_REQUEST};
    workers_submit(session->daemon->workers, &triggers->work);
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
    if (limit && rss_bytes >= limit && !triggers->above_limit) {
        triggers->above_limit = true;
        start(session, triggers, "rss");
    } else if (period_ns && clock_now_ns() - triggers->timer_start_ns >= period_ns) {
        start(session, triggers, "timer");
    }
}

const struct feature triggers_feature = {sizeof(struct triggers), .tick = tick};
