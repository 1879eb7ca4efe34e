/* /debug/pprof/: a session's profiles, under the names and with the arguments that Go's have. */
#include "common/clock.h"
#include "daemon/control/http/http.h"
#include "decode/profile/process.h"
#include "decode/report/export/pprof.h"
#include "protocol/options.h"

#include <inttypes.h>

enum { USUAL_CPU_SECONDS = 30, MAX_SECONDS = 600 };

/* How many requests have the CPU of a session sampled for their sake, by session id. */
static struct map cpu_borrowers;
static pthread_mutex_t cpu_lock = PTHREAD_MUTEX_INITIALIZER;

static int switch_cpu(struct session *session, size_t field, struct error *error)
{
    struct event command = {.kind = EVENT_ENABLED};
    command.field[field] = CLASS_CPU;
    return session_command(session, &command, error);
}

static bool samples_cpu(struct session *session)
{
    session_lock(session);
    session_await(session, SESSION_RUNNING);
    bool on =
        session->phase == SESSION_RUNNING && session->profile->process->row.enabled & CLASS_CPU;
    session_unlock(session);
    return on;
}

/* Returns 1 if return_cpu is due, 0 if a user has it on anyway, or an error. */
static int borrow_cpu(struct session *session, struct error *error)
{
    pthread_mutex_lock(&cpu_lock);
    uint64_t others = map_get(&cpu_borrowers, session->id);
    bool borrows = others || !samples_cpu(session);
    int rc = borrows && !map_put(&cpu_borrowers, session->id, others + 1) ? error_memory(error)
                                                                          : borrows;
    pthread_mutex_unlock(&cpu_lock);
    return rc;
}

static void return_cpu(struct session *session)
{
    pthread_mutex_lock(&cpu_lock);
    uint64_t others = map_remove(&cpu_borrowers, session->id) - 1;
    if (others)
        map_put(&cpu_borrowers, session->id, others);
    else /* Under the lock, or the next request would take it for a user's choice. */
        switch_cpu(session, ENABLED_OFF, &(struct error){0});
    pthread_mutex_unlock(&cpu_lock);
}

static int take_interval(const struct http_request *request, struct session *session,
                         uint64_t duration_ns, struct error *error, struct profile *states[2])
{
    int rc = session_snapshot(session, error, &states[1]);
    if (rc == 0 && states[1]->process->row.state != STATE_RUNNING)
        return error_set(error, -ESRCH, "s%" PRIu64 " has ended; seconds=0 gives all of it",
                         session->id);
    if (rc == 0 && !http_wait(request, duration_ns))
        return error_set(error, -EIO, "the request was given up");
    return rc < 0 ? rc : session_snapshot(session, error, &states[0]);
}

/* Gives the state to show, and for an interval the one before it. */
static int take_states(const struct http_request *request, bool is_cpu, struct error *error,
                       struct profile *states[2])
{
    const char *seconds = http_argument(request, "seconds");
    uint64_t duration_ns = is_cpu ? USUAL_CPU_SECONDS * NS_PER_S : 0;
    if (seconds &&
        (!options_parse_seconds(seconds, &duration_ns) || duration_ns > MAX_SECONDS * NS_PER_S))
        return error_set(error, -EINVAL, "'seconds' must be a number from 0 to %d", MAX_SECONDS);
    struct session *session = NULL;
    int rc = http_session(request, error, &session);
    if (rc < 0)
        return rc;
    int borrowed = is_cpu && duration_ns ? borrow_cpu(session, error) : 0;
    rc = borrowed > 0 ? switch_cpu(session, ENABLED_ON, error) : borrowed;
    if (rc == 0)
        rc = duration_ns ? take_interval(request, session, duration_ns, error, states)
                         : session_snapshot(session, error, &states[0]);
    if (borrowed > 0)
        return_cpu(session);
    session_release(session);
    return rc;
}

static int write_profile(const struct http_request *request, const char *metric, bool is_cpu,
                         struct error *error)
{
    struct profile *states[2] = {0};
    cJSON *params = cJSON_CreateObject();
    json_add_text(params, "metric", metric);
    int rc = take_states(request, is_cpu, error, states);
    if (rc == 0)
        rc =
            export_write(&pprof_scraped, (struct export_input){states[0], NULL},
                         (struct export_input){states[1], NULL}, params, request->out, error, NULL);
    cJSON_Delete(params);
    profile_destroy(states[0]);
    profile_destroy(states[1]);
    return rc;
}

static int write_heap(const struct http_request *request, struct error *error)
{
    return write_profile(request, "alloc.live_bytes", false, error);
}

static int write_allocs(const struct http_request *request, struct error *error)
{
    return write_profile(request, "alloc.bytes", false, error);
}

static int write_mutex(const struct http_request *request, struct error *error)
{
    return write_profile(request, "locks.wait_ns", false, error);
}

static int write_cpu(const struct http_request *request, struct error *error)
{
    return write_profile(request, "cpu.cpu_ns", true, error);
}

HTTP_PAGE("/debug/pprof/heap", "application/octet-stream", write_heap);
HTTP_PAGE("/debug/pprof/allocs", "application/octet-stream", write_allocs);
HTTP_PAGE("/debug/pprof/mutex", "application/octet-stream", write_mutex);
HTTP_PAGE("/debug/pprof/profile", "application/octet-stream", write_cpu);
