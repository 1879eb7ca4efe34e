#include "daemon/sessions/analyses.h"

#include "common/clock.h"
#include "decode/heap/analysis.h"

enum { AWAITED_OBJECTS = 200000 };
#define EXIT_PATIENCE_NS (3 * NS_PER_S)

struct analyses {
    bool running;
};

static _Thread_local bool is_worker;

void analyses_await_names(struct session *session)
{
    is_worker = true;
    session_settle(session);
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
    while (session->phase == SESSION_RUNNING &&
           thread_wait(&session->changed, &session->lock, deadline_ns))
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

static void *run(void *argument)
{
    struct session *session = argument;
    session_lock(session);
    for (const struct heapshot_row *shot;
         (shot = heapshots_latest(session->profile, HEAPSHOT_PENDING));) {
        analyse(session, shot->id);
        pthread_cond_broadcast(&session->changed);
    }
    ((struct analyses *)session_feature(session, &analyses_feature))->running = false;
    pthread_cond_broadcast(&session->changed);
    session_unlock(session);
    session_release(session);
    return NULL;
}

static void watch(struct session *session, void *state, const struct event *event)
{
    if (event->kind != EVENT_SCAN_END && event->kind != EVENT_WALK_END)
        return;
    struct analyses *analyses = state;
    if (!analyses->running &&
        !(analyses->running = thread_spawn(run, session_retain(session)) == 0))
        session_release(session);
    pthread_cond_broadcast(&session->changed);
}

bool analyses_is_awaited(const struct session *session, const struct heapshot_row *shot)
{
    return !is_worker &&
           (session->phase > SESSION_RUNNING || (shot && shot->objects <= AWAITED_OBJECTS));
}

void analyses_await(struct session *session, uint64_t heapshot)
{
    const struct analyses *analyses = session_feature(session, &analyses_feature);
    for (const struct heapshot_row *shot; session->phase != SESSION_FINISHED &&
                                          (shot = heapshots_get(session->profile, heapshot)) &&
                                          (shot->state == HEAPSHOT_SCANNING ||
                                           (shot->state == HEAPSHOT_PENDING && analyses->running));)
        pthread_cond_wait(&session->changed, &session->lock);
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
        pthread_cond_wait(&session->changed, &session->lock);
    /* Some are left if no thread could be started for them. */
    if (!analyses->running && session->phase != SESSION_FINISHED)
        analysis_run_pending(session->profile, NULL);
}

/* The settling is left to the feature that scans, so that it comes after that of scans. */
const struct feature analyses_feature = {sizeof(struct analyses), .watch = watch};
