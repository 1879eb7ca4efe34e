#include "daemon/symbols/hook_plans.h"

#include "common/clock.h"
#include "common/debug_places.h"
#include "common/files.h"
#include "common/io.h"
#include "daemon/serial.h"
#include "daemon/sessions/runs.h"
#include "protocol/attach.h"
#include "protocol/hook_plan.h"

#include <stdlib.h>
#include <unistd.h>

/* A debug file may be installed at any time. */
#define KEEP_WITHOUT_SYMBOLS_NS (60 * NS_PER_S)

enum { MAX_KEPT = 64 };

/* What a plan was made from. */
struct origin {
    uid_t uid;
    struct stat program, debug_file; /* the second is zeros if none was given */
};

struct kept_plan {
    struct origin origin;
    uint64_t made_ns;
    struct hook_plan *plan; /* NULL in a free row */
};

/* One job runs at a time, so the many compilers of a build share the first one's plan. */
struct hook_plans {
    struct serial_queue jobs;
    struct kept_plan kept[MAX_KEPT];
    size_t made_count;
};

struct job {
    struct work planning, finding;
    struct daemon *daemon;
    struct run *run; /* retained; may be NULL */
    int socket;
    bool are_symbols_given, has_asked_finder;
    struct origin origin;
    struct plan_request request;
};

static const struct hook_plan *find(const struct hook_plans *plans, const struct origin *origin)
{
    for (const struct kept_plan *kept = plans->kept; kept < plans->kept + MAX_KEPT; kept++) {
        if (kept->plan && kept->origin.uid == origin->uid &&
            files_are_same(&kept->origin.program, &origin->program) &&
            files_are_same(&kept->origin.debug_file, &origin->debug_file) &&
            (kept->plan->has_symbols || clock_now_ns() - kept->made_ns < KEEP_WITHOUT_SYMBOLS_NS))
            return kept->plan;
    }
    return NULL;
}

static const struct hook_plan *make(struct hook_plans *plans, const struct job *job)
{
    struct hook_plan *plan = malloc(sizeof *plan);
    workers_begin_wait();
    bool is_made = plan && hook_plan_make(&job->request, plan);
    workers_end_wait();
    if (!is_made) {
        free(plan);
        return NULL;
    }
    struct kept_plan *kept = &plans->kept[plans->made_count++ % MAX_KEPT];
    free(kept->plan);
    *kept = (struct kept_plan){job->origin, clock_now_ns(), plan};
    return plan;
}

/* Outside the queue, so that a slow search holds up only its own run. */
static void find_debug_file(struct work *work)
{
    struct job *job = CONTAINER_OF(work, struct job, finding);
    char path[PATH_MAX];
    debug_places_current_path(job->request.program, path);
    struct debug_module module = {attach_file_key(&job->origin.program), .path = path,
                                  .build_id = "", .fd = job->request.program};
    const struct debug_files *files =
        debug_finder_await(run_finder(job->run), &module, true)->files;
    if (files && fstat(files->fd, &job->origin.debug_file) == 0)
        job->request.debug_file = files->fd;
    job->has_asked_finder = true;
    serial_submit(&job->daemon->hook_plans->jobs, &job->planning);
}

static void answer(struct work *work)
{
    struct job *job = CONTAINER_OF(work, struct job, planning);
    struct hook_plans *plans = job->daemon->hook_plans;
    const struct hook_plan *plan = NULL;
    if (fstat(job->request.program, &job->origin.program) == 0 &&
        S_ISREG(job->origin.program.st_mode))
        plan = find(plans, &job->origin) ?: make(plans, job);
    if (plan && run_finder(job->run) && !job->has_asked_finder &&
        hook_plan_wants_symbols(plan, job->are_symbols_given)) {
        workers_submit(job->daemon->workers, &job->finding);
        return;
    }
    if (plan)
        io_send(job->socket, &(struct iovec){(void *)plan, hook_plan_size(plan)}, 1, NULL, 0,
                MSG_DONTWAIT);
    close(job->request.program);
    close(job->socket);
    run_release(job->run);
    free(job);
}

void hook_plans_answer(struct session *session, int socket)
{
    char are_symbols_given;
    struct io_extras extras = {0};
    struct job *job =
        io_receive(socket, &are_symbols_given, 1, &extras) == 1 && extras.fd_count == 1
            ? malloc(sizeof *job)
            : NULL;
    if (!job) {
        io_extras_close(&extras);
        close(socket);
        return;
    }
    /* For another user, no path is opened: that user may have no right to it. */
    *job = (struct job){{.run = answer},
                        {find_debug_file, .rank = RANK_SESSION},
                        session->daemon,
                        run_retain(session->run),
                        socket,
                        are_symbols_given,
                        .origin.uid = session->uid,
                        .request = {extras.fds[0], -1, session->uid == geteuid()}};
    serial_submit(&session->daemon->hook_plans->jobs, &job->planning);
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->hook_plans = calloc(1, sizeof *daemon->hook_plans)))
        return error_memory(error);
    serial_init(&daemon->hook_plans->jobs, daemon->workers);
    return 0;
}

const struct service hook_plans_service = {.start = start};
