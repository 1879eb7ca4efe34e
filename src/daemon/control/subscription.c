#include "daemon/control/subscription.h"

#include "common/clock.h"
#include "daemon/control/snapshot.h"
#include "decode/profile/process.h"
#include "decode/profile/run/members.h"
#include "decode/query/watch/watch.h"
#include "protocol/rpc.h"

#include <stdlib.h>

enum { DEFAULT_INTERVAL_MS = 1000, MIN_INTERVAL_MS = 10, MAX_INTERVAL_MS = 3600000 };

/* How often a subscription looks whether its job is done. */
#define JOB_POLL_NS (10 * NS_PER_MS)

enum job_state { JOB_NONE, JOB_RUNNING, JOB_DONE, JOB_ABANDONED };

/* Adding up a large run takes long, so a job does it while questions are answered from the last
 * sum. */
struct job {
    struct work work;
    _Atomic enum job_state state;
    struct profile *profile;
    int rc;
    struct error error;
};

struct subscription {
    struct target target;
    struct job job; /* has the target while it runs */
    struct watch watch;
    cJSON *queries;
    bool paused, wants_lean, is_lean;
    bool wants_tables, has_sent_tables; /* those of the watch's profile */
    uint64_t interval_ns;
    uint64_t taken_ns; /* when the watch's profile was asked for */
    uint64_t rested_ns;
};

static void destroy(struct subscription *subscription)
{
    profile_destroy(subscription->job.profile);
    target_release(&subscription->target);
    watch_deinit(&subscription->watch);
    cJSON_Delete(subscription->queries);
    free(subscription);
}

void subscription_end(struct connection *connection)
{
    struct subscription *subscription = connection->subscription;
    if (subscription && atomic_exchange(&subscription->job.state, JOB_ABANDONED) != JOB_RUNNING)
        destroy(subscription);
    connection->subscription = NULL;
}

static void run_job(struct work *work)
{
    struct subscription *subscription = CONTAINER_OF(work, struct subscription, job.work);
    struct job *job = &subscription->job;
    job->rc = target_snapshot(&subscription->target, &job->error, &job->profile);
    if (atomic_exchange(&job->state, JOB_DONE) == JOB_ABANDONED)
        destroy(subscription);
}

static void start_job(struct subscription *subscription)
{
    subscription->taken_ns = clock_now_ns();
    subscription->job.work = (struct work){run_job, .rank = RANK_REQUEST};
    subscription->job.state = JOB_RUNNING;
    workers_submit(subscription->target.session->daemon->workers, &subscription->job.work);
}

static bool is_moving(const struct subscription *subscription)
{
    return !subscription->paused && subscription->watch.now->process->row.state == STATE_RUNNING;
}

/*
 * A running session's figures as they stand; NULL if it is not one. Unlike a snapshot, this waits
 * for no names and no scan, and starts no survey of the program's pages. Those come when they do.
 */
static struct profile *glance(struct session *session)
{
    session_lock(session);
    bool is_running = session_obey(session, NULL, &(struct error){0}) == 0 &&
                      session->phase == SESSION_RUNNING &&
                      session->profile->process->row.state == STATE_RUNNING;
    struct profile *profile = is_running ? profile_copy_lean(session->profile) : NULL;
    session_unlock(session);
    return profile;
}

static int advance(struct subscription *subscription, struct profile *profile, struct error *error)
{
    /* A run that gains a second session gets other ids, which its earlier profiles do not have. */
    const struct profile *last = subscription->watch.now;
    subscription->has_sent_tables = false;
    if (!last || profile_is_merged(profile) == profile_is_merged(last))
        return watch_advance(&subscription->watch, profile, error);
    struct watch fresh = {0};
    int rc = watch_advance(&fresh, profile, error);
    if (rc == 0) {
        watch_deinit(&subscription->watch);
        subscription->watch = fresh;
    }
    return rc;
}

static int refresh(struct subscription *subscription, struct error *error)
{
    subscription->taken_ns = clock_now_ns();
    struct target *target = &subscription->target;
    struct profile *profile = subscription->watch.now && subscription->wants_lean && !target->is_run
                                  ? glance(target->session)
                                  : NULL;
    subscription->is_lean = profile;
    int rc = profile ? 0 : target_snapshot(target, error, &profile);
    return rc < 0 ? rc : advance(subscription, profile, error);
}

static int finish_job(struct subscription *subscription, struct error *error)
{
    struct job *job = &subscription->job;
    struct profile *profile = job->profile;
    job->profile = NULL;
    job->state = JOB_NONE;
    *error = job->error;
    return job->rc < 0 ? job->rc : advance(subscription, profile, error);
}

static int answer(struct connection *connection, struct error *error, cJSON *out)
{
    struct subscription *subscription = connection->subscription;
    if (!subscription->wants_tables) {
        watch_answer(&subscription->watch, subscription->queries, out);
        return 0;
    }
    if (subscription->has_sent_tables) {
        json_add_u64(out, "bytes", 0);
        return 0;
    }
    int rc = snapshot_attach(connection, subscription->watch.now, error, out);
    subscription->has_sent_tables = rc == 0;
    return rc;
}

uint64_t subscription_due_ns(const struct connection *connection)
{
    const struct subscription *subscription = connection->subscription;
    if (!subscription || !is_moving(subscription))
        return NO_DEADLINE;
    enum job_state state = subscription->job.state;
    return state == JOB_RUNNING ? clock_now_ns() + JOB_POLL_NS
           : state == JOB_DONE
               ? 0
               : MAX(subscription->taken_ns + subscription->interval_ns, subscription->rested_ns);
}

bool subscription_update(struct connection *connection)
{
    struct subscription *subscription = connection->subscription;
    if (subscription->target.is_run && subscription->job.state != JOB_DONE) {
        if (subscription->job.state == JOB_NONE)
            start_job(subscription);
        return true;
    }
    struct error error;
    cJSON *update = cJSON_CreateObject();
    if ((subscription->target.is_run ? finish_job : refresh)(subscription, &error) < 0 ||
        answer(connection, &error, update) < 0)
        json_add_text(update, "error", error.message);
    int rc = connection_send(connection, rpc_request("update", update, false));
    cJSON_Delete(update);
    if (connection->afterwards) {
        connection->afterwards(connection);
        connection->afterwards = NULL;
        io_extras_close(&connection->extras);
    }
    /* It rests for as long as the update took, so that it never takes a whole core. */
    uint64_t now_ns = clock_now_ns();
    subscription->rested_ns = now_ns + (now_ns - subscription->taken_ns);
    return rc == 0;
}

/* To subscribe again to the same target keeps its profiles, and so its mark and its rates. */
static int turn_to_target(struct connection *connection, const cJSON *params, struct error *error)
{
    struct target target = {0};
    int rc = connection_target(connection, params, error, &target);
    if (rc < 0 ||
        (connection->subscription && target_equals(&connection->subscription->target, &target))) {
        target_release(&target);
        return rc;
    }
    subscription_end(connection);
    if (!(connection->subscription = calloc(1, sizeof *connection->subscription))) {
        target_release(&target);
        return error_memory(error);
    }
    connection->subscription->target = target;
    return 0;
}

static int renew(struct connection *connection, const cJSON *params, struct error *error)
{
    const cJSON *queries = json_get(params, "queries");
    bool mark = json_flag(params, "mark");
    uint64_t interval_ms =
        json_get(params, "interval_ms") ? json_u64(params, "interval_ms", 0) : DEFAULT_INTERVAL_MS;
    if (queries && !cJSON_IsObject(queries))
        return error_set(error, -EINVAL, "'queries' must be an object, such as {\"report\": {}}");
    if (interval_ms < MIN_INTERVAL_MS || interval_ms > MAX_INTERVAL_MS)
        return error_set(error, -EINVAL, "'interval_ms' must be from %d to %d", MIN_INTERVAL_MS,
                         MAX_INTERVAL_MS);
    int rc = turn_to_target(connection, params, error);
    if (rc < 0)
        return rc;

    struct subscription *subscription = connection->subscription;
    cJSON_Delete(subscription->queries);
    subscription->queries =
        queries ? cJSON_Duplicate(queries, true) : json_parse("{\"report\":{}}");
    subscription->paused = json_flag(params, "paused");
    subscription->wants_lean = json_flag(params, "lean");
    subscription->wants_tables = json_flag(params, "tables");
    subscription->interval_ns = interval_ms * NS_PER_MS;
    if (!subscription->watch.now || (subscription->is_lean && !subscription->wants_lean) ||
        (is_moving(subscription) && !subscription->target.is_run &&
         (mark || clock_now_ns() - subscription->taken_ns >= subscription->interval_ns)))
        rc = refresh(subscription, error);
    return rc < 0 || !mark ? rc : watch_set_mark(&subscription->watch, error);
}

static int subscribe(struct connection *connection, const cJSON *params, struct error *error,
                     cJSON *result)
{
    int rc = renew(connection, params, error);
    rc = rc < 0 ? rc : answer(connection, error, result);
    if (rc < 0)
        subscription_end(connection);
    return rc;
}

static int unsubscribe(struct connection *connection, const cJSON *params, struct error *error,
                       cJSON *result)
{
    (void)params, (void)error, (void)result;
    subscription_end(connection);
    return 0;
}

METHOD("subscribe", subscribe);
METHOD("unsubscribe", unsubscribe);
