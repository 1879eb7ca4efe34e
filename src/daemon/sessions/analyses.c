#include "daemon/sessions/analyses.h"

#include "common/clock.h"
#include "decode/heap/analysis.h"

enum { AWAITED_OBJECTS = 200000 };
#define EXIT_PATIENCE_NS (3 * NS_PER_S)

struct analyses {
    struct work work;
    struct session *session;
    bool running;
};

static _Thread_local bool awaits_names_only;

void analyses_await_names(struct session *session)
{
    awaits_names_only = true;
    session_settle(session);
    awaits_names_only = false;
}

/*
 * A process ends just after its scan at exit. The analysis of a large heap waits for that, because
 * the table of live blocks can then be freed first.
 */
static void await_exit(struct session *session, uint64_t id)
{
    const struct heapshot_row *shot = heapshots_get(session->profile, id);
    if (!shot || !(shot->flags & HEAPSHOT_AT_EXIT) || shot->objects < ANALYSIS_LARGE_OBJECTS)
        return;
    uint64_t deadline_ns = clock_now_ns() + EXIT_PATIENCE_NS;
    while (session->phase == SESSION_RUNNING && session_wait(session, deadline_ns))
        continue;
    if (session->phase > SESSION_RUNNING)
        analysis_make_room(session->profile);
}

/* Lets the lock go while it works. */
static void analyse(struct session *session, uint64_t id)
{
    await_exit(session, id);
    analyses_await_names(session);
    struct profile *copy = profile_copy(session->profile);
    const struct heapshot_row *shot = copy ? heapshots_get(copy, id) : NULL;
    struct analysis analysis = {id, .failure = {"out of memory"}};
    session_unlock(session);
    if (shot)
        analysis_make(copy, shot, &analysis);
    profile_destroy(copy);
    session_lock(session);
    analysis_commit(&analysis, session->profile);
}

static void run(struct work *work)
{
    struct analyses *analyses = CONTAINER_OF(work, struct analyses, work);
    struct session *session = analyses->session;
    session_lock(session);
    for (const struct heapshot_row *shot;
         (shot = heapshots_latest(session->profile, HEAPSHOT_PENDING));) {
        analyse(session, shot->id);
        session_notify(session);
    }
    analyses->running = false;
    session_notify(session);
    session_unlock(session);
    session_release(session);
}

static void watch(struct session *session, void *state, const struct event *event)
{
    if (event->kind != EVENT_SCAN_END && event->kind != EVENT_WALK_END)
        return;
    struct analyses *analyses = state;
    if (!analyses->running) {
        *analyses =
            (struct analyses){{run, .rank = RANK_SESSION}, .session = session_retain(session)};
        if (!(analyses->running = workers_start(session->daemon->workers, &analyses->work)))
            session_release(session);
    }
    session_notify(session);
}

bool analyses_is_awaited(const struct session *session, const struct heapshot_row *shot)
{
    return !awaits_names_only &&
           (session->phase > SESSION_RUNNING || (shot && shot->objects <= AWAITED_OBJECTS));
}

void analyses_await(struct session *session, uint64_t heapshot)
{
    const struct analyses *analyses = session_feature(session, &analyses_feature);
    for (const struct heapshot_row *shot; session->phase != SESSION_FINISHED &&
                                          (shot = heapshots_get(session->profile, heapshot)) &&
                                          (shot->state == HEAPSHOT_SCANNING ||
                                           (shot->state == HEAPSHOT_PENDING && analyses->running));)
        session_wait(session, NO_DEADLINE);
}

void analyses_settle(struct session *session)
{
    if (session->phase == SESSION_FINISHED)
        return;
    const struct heapshot_row *shot = heapshots_latest(session->profile, HEAPSHOT_PENDING);
    if (shot && analyses_is_awaited(session, shot))
        analyses_await(session, shot->id);
    const struct analyses *analyses = session_feature(session, &analyses_feature);
    while (analyses->running && analyses_is_awaited(session, NULL))
        session_wait(session, NO_DEADLINE);
    /* Some are left if no thread could be started for them. */
    if (!analyses->running && session->phase != SESSION_FINISHED)
        analysis_run_pending(session->profile, NULL);
}

static bool is_busy(const void *state)
{
    return ((const struct analyses *)state)->running;
}

/* The settling is left to the feature that scans, so that it comes after that of scans. */
const struct feature analyses_feature = {sizeof(struct analyses), .watch = watch,
                                         .is_busy = is_busy};
