/* Keeps each local session's resident memory up to date: the total often, and where it is. */
#include "common/clock.h"
#include "common/procfs/rss.h"
#include "common/procfs/tasks.h"
#include "common/survey.h"
#include "daemon/inspect/features.h"
#include "daemon/inspect/same_image.h"
#include "decode/profile/memory/resident.h"
#include "decode/profile/process.h"

#include <stdlib.h>

#define MIN_PERIOD_NS (2 * NS_PER_MS)
#define MAX_PERIOD_NS (40 * NS_PER_MS)
#define FIRST_SURVEY_NS (10 * NS_PER_MS)
#define CHEAP_SURVEY_NS (5 * NS_PER_MS)

/* A survey walks the page tables, and the program's mmap waits meanwhile, so rest follows cost. */
enum { REST_RATIO = 200, SAMPLED_REST_RATIO = 1000, ASKED_REST_RATIO = 20 };
enum { LONG_BACKLOG_BYTES = 2 * SHARED_LANE_SIZE };

struct rss_watch {
    uint64_t next_reading_ns;
    struct survey_job *job; /* whose result is still to come */
    bool is_prepared; /* that survey, or the last, began for the snapshot that is being made */
    uint64_t surveyed_ns, survey_cost_ns;
    uint64_t surveyed_changes;
};

static bool is_still_there(const struct session *session)
{
    return same_image_runs(session) && !atomic_load(&session->collector->lanes.control->exit_code);
}

static uint64_t count_changes(const struct process *process)
{
    uint64_t count = process->kinds[EVENT_CENSUS_END].count;
    for (size_t kind = EVENT_ALLOC; kind <= EVENT_UNMAP; kind++)
        count += process->kinds[kind].count;
    return count;
}

/* Runs on the pool, and comes back to the session as a message. */
struct survey_job {
    struct work work;
    struct message message;
    struct session *session;
    pid_t pid;
    struct array events;
    bool short_of_memory, is_whole;
    _Atomic bool is_done;
    bool is_taken; /* by the owner, perhaps ahead of the message */
    uint64_t cost_ns, ended_ns;
    struct survey_buffers buffers;
};

static void take_piece(void *context, const struct survey_piece *piece)
{
    struct survey_job *job = context;
    struct event event = {
        .kind = EVENT_RESIDENT,
        .field = {piece->address, piece->size, piece->resident_bytes, piece->area}};
    job->short_of_memory |= !array_append(&job->events, sizeof event, &event, 1);
}

/*
 * The pages are shared out among the blocks of the cut that is nearest in time. While the daemon
 * lags, that is the one which the result had to wait for.
 */
static bool needs_cut(const struct survey_job *job)
{
    uint64_t waited_ns = clock_now_ns() - job->ended_ns;
    return job->session->collector->lanes.cut_ns + waited_ns < job->ended_ns;
}

static void take_survey(struct survey_job *job)
{
    struct session *session = job->session;
    struct rss_watch *watch = session_feature(session, &rss_feature);
    if (job->is_whole && is_still_there(session) && needs_cut(job))
        collector_cut(session->collector, false);
    if (job->is_whole && is_still_there(session)) {
        session_inject(session, (struct event){.kind = EVENT_SURVEY});
        ARRAY_EACH (&job->events, const struct event, event)
            session_inject(session, *event);
        session_inject(session, (struct event){.kind = EVENT_SURVEY_END});
    }
    job->is_taken = true;
    watch->job = NULL;
    watch->surveyed_ns = clock_now_ns();
    watch->survey_cost_ns = job->cost_ns;
    session_notify(session);
}

static void deliver_survey(struct message *message)
{
    struct survey_job *job = CONTAINER_OF(message, struct survey_job, message);
    if (!job->is_taken)
        take_survey(job);
    array_deinit(&job->events);
    free(job);
}

static void survey(struct survey_job *job)
{
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct task task = tasks_find_living(job->pid);
    char folder[48];
    snprintf(folder, sizeof folder, "/proc/%d/task/%d", task.pid, task.tid);
    job->is_whole = survey_process(folder, &job->buffers, take_piece, job) &&
                    !job->short_of_memory && daemon_lets_inspect(job->session->uid, task.tid);
    job->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    job->ended_ns = clock_now_ns();
    job->is_done = true;
}

static void run_survey(struct work *work)
{
    struct survey_job *job = CONTAINER_OF(work, struct survey_job, work);
    struct session *session = job->session;
    survey(job);
    session_send(session, &job->message);
    session_release(session);
}

/* NULL if there can be none. */
static struct survey_job *prepare_survey(struct session *session, struct rss_watch *watch)
{
    const struct process *process = session->profile->process;
    struct survey_job *job = process->row.ever_enabled & CLASS_ALLOC && is_still_there(session)
                                 ? calloc(1, sizeof *job)
                                 : NULL;
    if (!job)
        return NULL;
    job->session = session_retain(session);
    job->pid = session->collector->pid;
    watch->surveyed_changes = count_changes(process);
    watch->job = job;
    job->work = (struct work){run_survey, .rank = RANK_JOB};
    job->message.deliver = deliver_survey;
    return job;
}

static uint64_t surveyed_bytes(const struct session *session)
{
    return ((const struct resident *)profile_part(session->profile, &resident_part))->row.rss_bytes;
}

static bool read_through(struct task task, struct rss *rss)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", task.pid, task.tid);
    return rss_read(path, rss);
}

static void read_total(struct session *session, bool asked)
{
    pid_t pid = session->collector->pid;
    const struct process_row *row = &session->profile->process->row;
    struct rss rss;
    bool was_read =
        read_through((struct task){pid, pid}, &rss) || read_through(tasks_find_living(pid), &rss);
    /* When asked, the event also brings the session's clock up to date. */
    if (was_read && is_still_there(session) &&
        (asked || rss.bytes != row->rss_bytes || rss.peak_bytes > row->peak_rss_bytes))
        session_inject(session,
                       (struct event){.kind = EVENT_MEMORY, .field = {rss.bytes, rss.peak_bytes}});
}

static void tick(struct session *session, void *state, bool asked)
{
    struct rss_watch *watch = state;
    uint64_t now_ns = clock_now_ns();
    if (!asked && now_ns < watch->next_reading_ns)
        return;
    /* A young session's timeline has finer steps. */
    uint64_t age_ns = now_ns - session->collector->lanes.start_ns;
    uint64_t period_ns = MIN_PERIOD_NS + age_ns / 64;
    watch->next_reading_ns = now_ns + MIN(period_ns, MAX_PERIOD_NS);
    read_total(session, asked);

    uint64_t rss = session->profile->process->row.rss_bytes;
    uint64_t known = surveyed_bytes(session);
    bool has_moved = (rss > known ? rss - known : known - rss) > known / 64;
    uint64_t ratio = session->profile->process->row.sample_bytes ? SAMPLED_REST_RATIO : REST_RATIO;
    bool is_due = !asked && !watch->job && has_moved && age_ns >= FIRST_SURVEY_NS &&
                  now_ns - watch->surveyed_ns >= ratio * watch->survey_cost_ns + period_ns / 4;
    struct survey_job *job = is_due ? prepare_survey(session, watch) : NULL;
    if (job)
        workers_submit(session->daemon->workers, &job->work);
}

static void await_survey(struct session *session, const struct rss_watch *watch)
{
    /* Letting the lock go for the message would let a whole cut in first. */
    if (watch->job && watch->job->is_done)
        take_survey(watch->job);
    for (uint64_t last_ns = watch->surveyed_ns; watch->job && watch->surveyed_ns == last_ns;)
        session_wait(session, NO_DEADLINE);
}

static bool may_survey_on_request(const struct rss_watch *watch)
{
    return !watch->job &&
           (watch->survey_cost_ns < CHEAP_SURVEY_NS ||
            clock_now_ns() - watch->surveyed_ns >= ASKED_REST_RATIO * watch->survey_cost_ns);
}

/* A long cut will outdate the last survey. Beside a short one, a job would only add a delay. */
static void prepare(struct session *session, void *state)
{
    struct rss_watch *watch = state;
    bool is_due = session_wants_survey() && session->collector && may_survey_on_request(watch) &&
                  lanes_backlog(&session->collector->lanes) > LONG_BACKLOG_BYTES;
    struct survey_job *job = is_due ? prepare_survey(session, watch) : NULL;
    watch->is_prepared = job;
    /* The cut may keep every place busy. */
    if (job && !workers_start(session->daemon->workers, &job->work))
        workers_submit(session->daemon->workers, &job->work);
}

static void settle(struct session *session, void *state)
{
    struct rss_watch *watch = state;
    if (!session_wants_survey())
        return;
    bool is_prepared = watch->is_prepared;
    watch->is_prepared = false;
    await_survey(session, watch);
    if (is_prepared || !is_still_there(session))
        return;
    const struct process *process = session->profile->process;
    bool is_stale = process->row.rss_bytes != surveyed_bytes(session) ||
                    count_changes(process) != watch->surveyed_changes;
    struct survey_job *job =
        is_stale && may_survey_on_request(watch) ? prepare_survey(session, watch) : NULL;
    if (!job) {
        await_survey(session, watch);
        return;
    }
    /* On this thread, which would only wait. */
    session_unlock(session);
    survey(job);
    session_lock(session);
    deliver_survey(&job->message);
    session_release(session);
}

const struct feature rss_feature = {sizeof(struct rss_watch), .tick = tick, .prepare = prepare,
                                    .settle = settle};
