#include "clients/attach/host.h"

#include "common/clock.h"
#include "common/glibc/loader.h"
#include "common/io.h"
#include "common/pidfd.h"
#include "common/procfs/tasks.h"
#include "common/program.h"
#include "common/ptrace/denial.h"
#include "protocol/attach.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STARTING_NS (NS_PER_S / 4)
#define YAMA_REASON                                                                                \
    "Yama restricts ptrace; run tapline as root, or 'sysctl kernel.yama.ptrace_scope=0', and in "  \
    "a container add CAP_SYS_PTRACE"

static int refuse_traced(const struct status *status, struct error *error)
{
    int tracer = (int)status_number(status, "TracerPid", 10);
    return tracer ? error_set(error, -EBUSY,
                              "it is traced already, by process %d; quit that debugger or tracer",
                              tracer)
                  : 0;
}

int host_explain_denial(const struct host *host, pid_t tid, struct error *error)
{
    static const char *const reasons[] = {
        [DENIAL_TRACED] = "it was being traced; try again",
        [DENIAL_YAMA_ALL] = "Yama forbids all ptrace until a reboot (kernel.yama.ptrace_scope is "
                            "3); start the program with 'tapline run'",
        [DENIAL_OTHER_USER] =
            "it is another user's, and tapline lacks CAP_SYS_PTRACE; run tapline as root",
        [DENIAL_UNDUMPABLE] = "it is privileged or not dumpable, and tapline lacks CAP_SYS_PTRACE; "
                              "run tapline as root, and in a container add that capability",
        [DENIAL_YAMA_UNPRIVILEGED] = YAMA_REASON,
        [DENIAL_YAMA_UNRELATED] = YAMA_REASON,
        [DENIAL_CONFINED] = "a security module or a seccomp filter forbids ptrace, or the process "
                            "is not dumpable; run tapline as root, outside its confinement",
    };
    struct status status;
    tid = tid ? tid : host->pid;
    status_read(tid, &status);
    if (refuse_traced(&status, error) < 0)
        return -EBUSY;
    return error_set(error, -EPERM, "not permitted: %s", reasons[denial_find(tid)]);
}

int host_refresh(struct host *host, struct error *error)
{
    int rc = tasks_list_ids(host->pid, &host->tids);
    host->alive = 0;
    for (size_t i = 0; rc != -EACCES && i < host->tids.count && !host->alive; i++) {
        pid_t tid = *ARRAY_AT(&host->tids, pid_t, i);
        rc = remote_read_mappings(tid, &host->mappings);
        host->alive = rc == 0 && host->mappings.count ? tid : 0;
    }
    if (rc == -EACCES)
        return host_explain_denial(host, 0, error);
    if (!host->alive || io_readable(host->pidfd, 0))
        return error_set(error, -ESRCH, "it has ended, or is a thread of the kernel");
    for (struct image *image = host->images; image; image = image->next)
        image->pid = host->alive;
    return 0;
}

struct image *host_image_at(struct host *host, uint64_t address)
{
    return image_at(&host->images, host->alive, &host->mappings, address);
}

static struct image *image_of(struct host *host, enum glibc_library library)
{
    const struct remote_mapping *code = remote_code_of(&host->mappings, library);
    return code ? host_image_at(host, code->start) : NULL;
}

/* The agent is preloaded into a program that was run after an attach. */
static uint64_t agent_address(struct host *host, const char *name)
{
    const struct remote_mapping *code = remote_code_named(&host->mappings, ATTACH_IMAGE);
    code = code ? code : remote_code_named(&host->mappings, "/libtapline-agent.so");
    const struct image *agent = code ? host_image_at(host, code->start) : NULL;
    return agent ? image_address(agent, name) : 0;
}

uint64_t host_attach_run(struct host *host)
{
    uint64_t address = agent_address(host, ATTACH_RUN);
    uint64_t run;
    return address && remote_read(host->alive, address, &run, sizeof run) ? run : 0;
}

bool host_has_agent(struct host *host)
{
    return remote_code_named(&host->mappings, ATTACH_IMAGE) || host_attach_run(host);
}

uint64_t host_agent_entry(struct host *host)
{
    return agent_address(host, ATTACH_ENTRY);
}

static int check_state(struct host *host, struct error *error)
{
    struct status status;
    status_read(host->alive, &status);
    if (status_state(&status) == 'T')
        return error_set(error, -EBUSY, "it is stopped; continue it with 'kill -CONT %d'",
                         host->pid);
    /* Perhaps only for a heapshot. */
    if (refuse_traced(&status, error) < 0)
        return -EAGAIN;
    const struct remote_mapping *first = host->mappings.items;
    if (!remote_read(host->alive, first->start, &(char){0}, 1) && errno == EPERM)
        return host_explain_denial(host, host->alive, error);
    return 0;
}

static int find_libc(struct host *host, struct error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", host->alive);
    struct stat program;
    host->program_inode = stat(path, &program) == 0 ? program.st_ino : 0;
    host->libc = image_of(host, GLIBC_LIBC);
    host->loader = image_of(host, GLIBC_LOADER);
    host->threads = image_of(host, GLIBC_THREADS);
    if (!host->threads || !image_address(host->threads, GLIBC_THREADS_SYMBOL))
        host->threads = host->libc;
    if (host->libc && host->loader && (host->libc_storage = image_storage_offset(host->libc))) {
        bool is_known = image_find(host->loader, GLIBC_LOADER_STATE_SYMBOL, &host->loader_state) &&
                        diversion_find_code(host->alive, &host->mappings, &host->code) == 0;
        return is_known ? 0
                        : error_set(error, -EAGAIN,
                                    "its glibc is not as Tapline knows it; start it with 'tapline "
                                    "run'");
    }
    const char *obstacle = program_linkage_obstacle(path);
    if (obstacle)
        return error_set(error, -ENOTSUP, "it %s", obstacle);
    /* It may only just have been started. */
    return error_set(error, -EAGAIN,
                     "it does not use glibc " GLIBC_OLDEST
                     " or later; build it against such a glibc");
}

static int open_process(struct host *host, struct error *error)
{
    struct status status;
    status_read(host->pid, &status);
    host->own_pid = (pid_t)status_number(&status, "NSpid", 10);
    pid_t process = (pid_t)status_number(&status, "Tgid", 10);
    if (process && process != host->pid)
        return error_set(error, -ESRCH, "that is a thread; name its process, %d", process);
    if (host->pid == getpid() || (host->pidfd = pidfd_for(host->pid, 0)) < 0)
        return host->pid == getpid() || errno == ESRCH || errno == EINVAL
                   ? error_set(error, -ESRCH, "there is no such process; 'ps -e' lists them")
                   : error_system(error, "it cannot be watched");
    return 0;
}

/* Two clients at once would each load an agent. */
static int take_turn(struct host *host, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + HOST_PATIENCE_NS;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", host->pid);
    host->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (flock(host->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (clock_now_ns() >= deadline_ns)
            return error_set(error, -EBUSY, "another tapline is at work on it; try again");
        usleep(1000);
    }
    return 0;
}

int host_open(struct host *host, pid_t pid, struct error *error)
{
    *host = (struct host){.pid = pid, .pidfd = -1, .lock = -1, .search_ns = HOST_PATIENCE_NS};
    int rc = open_process(host, error);
    rc = rc < 0 ? rc : take_turn(host, error);
    for (uint64_t deadline_ns = clock_now_ns() + STARTING_NS; rc == 0;) {
        rc = host_refresh(host, error);
        rc = rc < 0 ? rc : check_state(host, error);
        rc = rc < 0 ? rc : find_libc(host, error);
        if (rc != -EAGAIN || clock_now_ns() >= deadline_ns)
            break;
        images_free(&host->images);
        usleep(1000);
        rc = 0;
    }
    return rc;
}

void host_close(struct host *host)
{
    free(host->plan);
    io_close(&host->pidfd);
    io_close(&host->lock);
    array_deinit(&host->tids);
    array_deinit(&host->restarts);
    remote_free_mappings(&host->mappings);
    images_free(&host->images);
}
