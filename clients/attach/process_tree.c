#include "clients/attach/process_tree.h"

#include "clients/attach/interruption.h"
#include "clients/attach/join.h"
#include "clients/attach/seccomp.h"
#include "common/procfs/processes.h"
#include "common/ptrace/denial.h"

#include <stdlib.h>
#include <string.h>

/* Without a limit, the walk would never end below a process that was refused and keeps forking. */
enum { MAX_ROUNDS = 8, MAX_TRIES = 2 };

/* For the first try, so that a process with no safe point does not hold up the others. */
#define BRIEF_SEARCH_NS (20 * NS_PER_MS)

enum member_state {
    MEMBER_WAITING,
    MEMBER_JOINED,
    MEMBER_FOLLOWED, /* it was started by one that had joined */
    MEMBER_REFUSED,
};

struct member {
    struct process process;
    enum member_state state;
    unsigned tries;
    char *cause; /* of the last refusal, or NULL */
};

static bool is_same(const struct process *a, const struct process *b)
{
    return b && a->pid == b->pid && a->start_time == b->start_time;
}

static bool is_alive(const struct member *member, struct process *now)
{
    return process_read(member->process.pid, now) && is_same(&member->process, now);
}

static bool has_member(const struct process_tree *tree, const struct process *process)
{
    ARRAY_EACH (&tree->members, const struct member, member) {
        if (is_same(&member->process, process))
            return true;
    }
    return false;
}

static int add_descendants(struct process_tree *tree, struct error *error)
{
    struct array all = {0};
    int rc = processes_list(&all);
    for (size_t i = 0; rc == 0 && i < tree->members.count; i++) {
        struct process parent = ARRAY_AT(&tree->members, struct member, i)->process;
        if (!is_same(&parent, processes_find(&all, parent.pid)))
            continue;
        ARRAY_EACH (&all, const struct process, process) {
            struct member member = {.process = *process};
            if (process->ppid == parent.pid && !process_is_tapline(process) &&
                !has_member(tree, process) &&
                !array_append(&tree->members, sizeof member, &member, 1))
                rc = -ENOMEM;
        }
    }
    array_deinit(&all);
    return rc < 0 ? error_set(error, -EIO, "cannot list the processes: %s", strerror(-rc)) : 0;
}

int process_tree_init(struct process_tree *tree, pid_t root, struct error *error)
{
    *tree = (struct process_tree){0};
    struct member member = {.state = MEMBER_JOINED};
    process_read(root, &member.process);
    return array_append(&tree->members, sizeof member, &member, 1) ? add_descendants(tree, error)
                                                                   : error_memory(error);
}

void process_tree_deinit(struct process_tree *tree)
{
    ARRAY_EACH (&tree->members, struct member, member)
        free(member->cause);
    array_deinit(&tree->members);
}

/* As when it was in the middle of a fork or an exec. */
static bool may_pass(int rc)
{
    return rc == -EAGAIN || rc == -ESTALE || rc == -EBUSY || rc == -EEXIST || rc == -EFAULT ||
           rc == -EIO || rc == -ESRCH;
}

static int take(struct member *member, const struct launch *launch, uint64_t search_ns,
                struct error *cause, cJSON *findings)
{
    struct host host;
    struct process now;
    int rc = host_open(&host, member->process.pid, cause);
    host.search_ns = member->tries ? search_ns : BRIEF_SEARCH_NS;
    /* After the host's pidfd is open, so that the pid cannot have been used again. */
    if (!is_alive(member, &now)) {
        member->state = MEMBER_REFUSED;
    } else if (host_attach_run(&host) == launch->settings.run) {
        member->state = MEMBER_FOLLOWED;
    } else {
        member->process = now;
        rc = rc < 0 || launch->options->trusts_seccomp ? rc : seccomp_check(&host, cause);
        rc = rc < 0 ? rc : join_run(&host, launch, cause, findings);
        free(member->cause);
        member->cause = rc < 0 ? strdup(cause->message) : NULL;
        member->state = rc == 0                                       ? MEMBER_JOINED
                        : may_pass(rc) && ++member->tries < MAX_TRIES ? MEMBER_WAITING
                                                                      : MEMBER_REFUSED;
    }
    host_close(&host);
    return rc;
}

/* Those that get a second try share the time that one process would get. */
static uint64_t share_of_patience(const struct process_tree *tree)
{
    size_t count = 0;
    ARRAY_EACH (&tree->members, const struct member, member)
        count += member->state == MEMBER_WAITING && member->tries;
    return MAX(HOST_PATIENCE_NS / MAX(count, 1), BRIEF_SEARCH_NS);
}

int process_tree_take(struct process_tree *tree, const struct launch *launch, struct error *error,
                      cJSON *findings)
{
    bool has_changed = true;
    for (size_t round = 0; has_changed; round++) {
        int rc = add_descendants(tree, error);
        if (rc < 0 || round == MAX_ROUNDS)
            return rc;
        uint64_t search_ns = share_of_patience(tree);
        has_changed = false;
        ARRAY_EACH (&tree->members, struct member, member) {
            struct error cause;
            if (member->state != MEMBER_WAITING || interruption_came())
                continue;
            /* We are the tracer ourselves then, and only our exit lets go of the thread. */
            if (take(member, launch, search_ns, &cause, findings) == -ETIMEDOUT &&
                denial_needs_consent())
                return error_set(error, -EIO, "cannot attach to %d: %.900s", member->process.pid,
                                 cause.message);
            has_changed |= member->state != MEMBER_FOLLOWED;
        }
    }
    return 0;
}

static const char *session_of(const struct member *member, const cJSON *running)
{
    const char *id = NULL;
    const cJSON *session;
    cJSON_ArrayForEach (session, running) {
        if (json_u64(session, "pid", 0) == (uint64_t)member->process.pid)
            id = json_text(session, "id", NULL);
    }
    return id;
}

static const char *cause_of(const struct member *member, bool lives)
{
    return !lives                           ? "it ended meanwhile"
           : member->cause                  ? member->cause
           : member->state == MEMBER_JOINED ? "the daemon did not take it"
                                            : "it was started during the attach; attach to it";
}

void process_tree_describe(const struct process_tree *tree, const cJSON *running, cJSON *out)
{
    cJSON *taken = json_add_array(out, "taken");
    cJSON *not_taken = json_add_array(out, "not_taken");
    for (size_t i = 1; i < tree->members.count; i++) {
        const struct member *member = ARRAY_AT(&tree->members, struct member, i);
        const char *session = session_of(member, running);
        if (member->state == MEMBER_FOLLOWED && !session)
            continue;
        bool lives = is_alive(member, &(struct process){0});
        bool is_taken = session || (member->state == MEMBER_JOINED && !lives);
        cJSON *item = json_add_object(is_taken ? taken : not_taken, NULL);
        json_add_u64(item, "pid", (uint64_t)member->process.pid);
        json_add_u64(item, "ppid", (uint64_t)member->process.ppid);
        json_add_text(item, "name", member->process.name);
        if (is_taken)
            json_add_text(item, "session", session);
        else
            json_add_text(item, "cause", cause_of(member, lives));
    }
}
