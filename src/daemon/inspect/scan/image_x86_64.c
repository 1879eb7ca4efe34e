/* In the tracer: has the program make an image, and later collect it. */
#include "common/clock.h"
#include "common/io.h"
#include "common/linux.h"
#include "common/pidfd.h"
#include "common/procfs/status.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/filters.h"
#include "common/ptrace/remote.h"
#include "common/seccomp.h"
#include "daemon/daemon.h"
#include "daemon/inspect/scan/freeze_job.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PATIENCE_NS (5 * NS_PER_S)

enum { COLLECTING_TRIES = 100, COLLECTING_PAUSE_MS = 5 };
enum { MAX_STACK_IN_USE = 128 << 10, MIN_STACK_LEFT = 32 << 10 };

static ino_t namespace_of(pid_t tid, const char *kind)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", tid, kind);
    struct stat file;
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

static void judge_filter(void *might_kill, const struct sock_filter *steps, size_t count)
{
    static const uint32_t calls[] = {SYS_clone, SYS_wait4,     SYS_getpid,    SYS_close_range,
                                     SYS_prctl, SYS_nanosleep, SYS_exit_group};
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        *(bool *)might_kill |= seccomp_might_kill(steps, count, calls[i]);
}

/* Filters that we have too have let us start a process. */
static bool filters_allow_image(pid_t tid)
{
    bool might_kill = false;
    return filters_are_like_ours(tid) ||
           (filters_can_be_read() && filters_each(tid, judge_filter, &might_kill) && !might_kill);
}

/* After an unshare, the first child is the new namespace's init, and with it the namespace ends. */
static bool keeps_children_in_own_namespace(pid_t tid)
{
    ino_t own = namespace_of(tid, "pid");
    return own && own == namespace_of(tid, "pid_for_children");
}

/* A fiber's stack may have no room for a call, and no guard page either. */
static bool is_on_own_stack(const struct freeze *freeze, const struct user_regs_struct *registers)
{
    const struct remote_mapping *stack = remote_mapping_at(&freeze->mappings, registers->rsp);
    return stack && (strcmp(stack->path, "[stack]") == 0 ||
                     (registers->fs_base > registers->rsp && registers->fs_base < stack->end &&
                      registers->fs_base - registers->rsp < MAX_STACK_IN_USE &&
                      registers->rsp - stack->start > MIN_STACK_LEFT));
}

static bool divert(const struct traced_image *image, const struct freeze *freeze,
                   struct tracee *tracee, struct diversion *diversion)
{
    return image->code.sigreturn && image->code.syscall_and_return && !tracee->job_stopped &&
           daemon_lets_inspect(freeze->owner, tracee->tid) &&
           is_on_own_stack(freeze, &tracee->registers) && filters_allow_image(tracee->tid) &&
           diversion_begin(diversion, tracee, image->code) == 0;
}

/* The number comes from the program, and in a pid namespace it is not the one that we know. */
static pid_t find_child(const struct freeze *freeze, pid_t tid, pid_t own_pid)
{
    if (status_read_number(own_pid, "PPid") == (uint64_t)freeze->pid &&
        status_read_number(own_pid, "NSpid") == (uint64_t)own_pid)
        return own_pid;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", freeze->pid, tid);
    FILE *children = fopen(path, "re");
    pid_t found = 0;
    char *word = NULL;
    /* The newest comes last. */
    for (size_t capacity = 0; children && getdelim(&word, &capacity, ' ', children) > 0;)
        found = (pid_t)strtol(word, NULL, 10);
    free(word);
    if (children)
        fclose(children);
    return status_read_number(found, "NSpid") == (uint64_t)own_pid ? found : 0;
}

void image_find(struct traced_image *image, const struct freeze *freeze, pid_t tid)
{
    uint64_t address = freeze->shared->own_address + offsetof(struct shared_scan, image_pid);
    bool has_pid = remote_read(tid, address, &image->own_pid, sizeof image->own_pid);
    pid_t pid = has_pid && image->own_pid > 0 ? find_child(freeze, tid, image->own_pid) : 0;
    if (pid && (image->pidfd = pidfd_for(pid, 0)) >= 0)
        image->pid = pid;
}

void image_create(struct traced_image *image, struct freeze *freeze)
{
    ARRAY_EACH (&freeze->threads, struct frozen_thread, thread) {
        struct diversion diversion;
        if (!keeps_children_in_own_namespace(thread->tracee.tid) ||
            !divert(image, freeze, &thread->tracee, &diversion))
            continue;
        diversion.has_company = freeze->threads.count > 1;
        int rc = diversion_call(&diversion, freeze->shared->make_image,
                                (uint64_t[DIVERSION_ARGUMENTS]){0});
        while (rc == -EINTR)
            rc = diversion_wait(&diversion);
        diversion_end(&diversion);
        image_find(image, freeze, thread->tracee.tid);
        return;
    }
}

/* 1 if the thread has made the call, 0 if it cannot now, or -ETIMEDOUT if it does not stop. */
static int collect_by(const struct traced_image *image, const struct freeze *freeze, pid_t tid)
{
    struct tracee tracee = {tid, .continuation = freeze->continuation};
    tracee_observe(&tracee);
    if (tracee_seize(&tracee) < 0)
        return 0;
    int rc = tracee_await(&tracee, clock_now_ns() + PATIENCE_NS / 10);
    if (rc < 0)
        return rc == -ETIMEDOUT ? rc : 0;
    struct diversion diversion;
    bool diverted = status_read_number(tid, "Tgid") == (uint64_t)freeze->pid &&
                    divert(image, freeze, &tracee, &diversion);
    if (diverted) {
        diversion_syscall(
            &diversion, SYS_wait4,
            (uint64_t[DIVERSION_ARGUMENTS]){(uint64_t)image->own_pid, 0, __WCLONE | WNOHANG});
        diversion_end(&diversion);
    }
    tracee_release(&tracee);
    return diverted;
}

/* The threads that were frozen may have ended since, and the others be on a fiber just now. */
static void collect(const struct traced_image *image, struct freeze *freeze)
{
    struct array tids = {0};
    int rc = 0;
    for (int tries = 0; rc == 0 && tries < COLLECTING_TRIES; tries++) {
        if (io_readable(freeze->pidfd, tries ? COLLECTING_PAUSE_MS : 0))
            break;
        tasks_list_ids(freeze->pid, &tids);
        for (size_t i = 0; rc == 0 && i < tids.count; i++)
            rc = collect_by(image, freeze, *ARRAY_AT(&tids, pid_t, i));
        /* A new thread has a stack that the old map lacks. */
        if (rc == 0)
            remote_read_mappings(freeze_prepare(freeze), &freeze->mappings);
    }
    array_deinit(&tids);
}

void image_remove(struct traced_image *image, struct freeze *freeze)
{
    if (!image->pid)
        return;
    pidfd_kill(image->pidfd, SIGKILL);
    io_readable(image->pidfd, PATIENCE_NS / NS_PER_MS);
    collect(image, freeze);
    close(image->pidfd);
}
