#include "daemon/inspect/scan/freeze_job.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/ptrace/remote.h"
#include "common/ptrace/unfinished_x86_64.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

/* The program runs meanwhile, so there is no hurry. An image ends by itself after the longer time.
 */
enum { MIN_IMAGE_PATIENCE_MS = 1000, MAX_IMAGE_PATIENCE_MS = 5000 };

struct job {
    struct freeze_request request;
    struct freeze freeze;
    struct traced_image image;
};

static bool prepare(struct job *job, const struct tracer_target *target)
{
    struct freeze_request *request = &job->request;
    if (!io_receive_all(TRACER_SOCKET, request, sizeof *request))
        return false;
    struct freeze *freeze = &job->freeze;
    *freeze = (struct freeze){target->pid, target->pidfd, request->owner, &request->shared,
                              .hold = request->is_held ? &request->hold : NULL};
    pid_t tid = freeze_prepare(freeze);
    remote_read_mappings(tid, &freeze->mappings);
    freeze->continuation = unfinished_find_code(tid, &freeze->mappings);
    if (request->wants_image)
        diversion_find_code(tid, &freeze->mappings, &job->image.code);
    return true;
}

/* If memory runs out, the image goes before the program does. */
static void offer_to_oom_killer(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/oom_score_adj", pid);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    io_write_all(fd, "1000", 4);
    io_close(&fd);
}

/* Returns whether the daemon has said that the threads may go. */
static bool hold(struct job *job, uint64_t patience_ms)
{
    struct freeze *freeze = &job->freeze;
    struct freeze_answer answer = {0};
    answer.result = freeze_stop_threads(freeze, &answer.error);
    answer.in_realloc = freeze->in_realloc;
    answer.thread_count = answer.result < 0 ? 0 : freeze->threads.count;
    if (!tracer_send(&answer, sizeof answer, patience_ms) || answer.result < 0 ||
        !tracer_send(freeze->threads.items, answer.thread_count * sizeof(struct frozen_thread),
                     patience_ms))
        return false;
    if (job->request.wants_image) {
        image_create(&job->image, freeze);
        if (!tracer_send(&job->image.pid, sizeof job->image.pid, patience_ms))
            return false;
    }
    return tracer_await_word(patience_ms);
}

static void run_freeze(const struct tracer_target *target)
{
    struct job job = {0};
    if (!prepare(&job, target))
        return;
    bool is_heard = hold(&job, target->max_stall_ms);
    freeze_release_threads(&job.freeze);
    uint64_t pause_ns = clock_now_ns() - job.freeze.start_ns;
    uint64_t patience_ms =
        MIN(MAX(target->max_stall_ms, MIN_IMAGE_PATIENCE_MS), MAX_IMAGE_PATIENCE_MS);
    if (is_heard && tracer_send(&pause_ns, sizeof pause_ns, patience_ms) && job.image.pid) {
        offer_to_oom_killer(job.image.pid);
        tracer_await_word(patience_ms);
    }
    /* The daemon must know before the image's pid can pass to another process. */
    shutdown(TRACER_SOCKET, SHUT_RDWR);
    image_remove(&job.image, &job.freeze);
}

static void run_removal(const struct tracer_target *target)
{
    struct job job = {0};
    if (!prepare(&job, target))
        return;
    struct array tids = {0};
    tasks_list_ids(target->pid, &tids);
    for (size_t i = 0; i < tids.count && !job.image.pid; i++)
        image_find(&job.image, &job.freeze, *ARRAY_AT(&tids, pid_t, i));
    array_deinit(&tids);
    /* The other tracer may have got as far as to collect it, and its pid be another child's now. */
    char name[32] = "";
    task_read((struct task){job.image.pid, job.image.pid}, "comm", name, sizeof name);
    if (strcmp(name, "tapline-image\n") == 0)
        image_remove(&job.image, &job.freeze);
}

const struct tracer_job freeze_job = {"freeze", run_freeze};
const struct tracer_job image_removal_job = {"remove-image", run_removal};
REGISTER(tracer_jobs, freeze_job);
REGISTER(tracer_jobs, image_removal_job);
