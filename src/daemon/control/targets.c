#include "daemon/control/targets.h"

#include "daemon/control/sockets.h"
#include "decode/query/session.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_root(const struct session *session, const void *unused)
{
    (void)unused;
    return session->process[PROCESS_FLAGS] & PROCESS_IS_ROOT;
}

static bool has_number(const struct session *session, const void *target)
{
    uint64_t id = session_parse_id(target);
    char *end;
    uint64_t pid = strtoull(target, &end, 10);
    return id ? session->id == id : !*end && pid && session->process[PROCESS_PID] == pid;
}

static bool has_name(const struct session *session, const void *name)
{
    return strcmp(session->listing.name, name) == 0;
}

static bool runs_as(const struct session *session, const void *name)
{
    return sessions_is_running(session, NULL) && has_name(session, name);
}

static bool descends_from_one(const struct array *sessions, const struct session *child)
{
    ARRAY_EACH (sessions, struct session *, other) {
        /* An image that has just called exec may still look as if it ran. */
        if ((*other)->process[PROCESS_PID] == child->process[PROCESS_PPID] ||
            ((*other)->process[PROCESS_PID] == child->process[PROCESS_PID] &&
             (*other)->id > child->id))
            return true;
    }
    return false;
}

static int pick_topmost(const struct array *running, const char *name, struct error *error,
                        struct session **out)
{
    char list[512] = "";
    size_t count = 0;
    ARRAY_EACH (running, struct session *, entry) {
        if (descends_from_one(running, *entry))
            continue;
        *out = *entry;
        snprintf(list + strlen(list), sizeof list - strlen(list),
                 "%ss%" PRIu64 " (pid %" PRIu64 ")", count++ ? ", " : "", (*entry)->id,
                 (*entry)->process[PROCESS_PID]);
    }
    return count > 1 ? error_set(error, -EIO, "'%s' is ambiguous; name one of %s", name, list) : 0;
}

/*
 * With `skip_forks`, the newest that was not forked from another of them. A fork that ran for
 * longer than that one takes its place, since the program has gone into the background.
 */
static struct session *pick_newest(const struct array *sessions, bool skip_forks)
{
    struct session *chosen = NULL;
    ARRAY_EACH (sessions, struct session *, entry) {
        if (!chosen || !skip_forks || !(*entry)->process[PROCESS_PARENT_KEY] ||
            (*entry)->listing.duration_ns > chosen->listing.duration_ns)
            chosen = *entry;
    }
    return chosen;
}

struct array targets_select(struct daemon *daemon, uid_t viewer, session_filter *filter,
                            const void *argument)
{
    sockets_admit_waiting(daemon);
    return sessions_select(daemon, viewer, filter, argument);
}

int targets_find(struct daemon *daemon, uid_t viewer, const char *target, struct error *error,
                 struct session **out)
{
    struct array found = targets_select(daemon, viewer, target ? has_number : is_root, target);
    *out = pick_newest(&found, false);
    int rc = 0;
    if (!*out && target) {
        found = sessions_select(daemon, viewer, runs_as, target);
        rc = pick_topmost(&found, target, error, out);
    }
    if (!*out && target) {
        sessions_release(&found);
        found = sessions_select(daemon, viewer, has_name, target);
        *out = pick_newest(&found, true);
    }
    *out = *out && rc == 0 ? session_retain(*out) : NULL;
    sessions_release(&found);
    if (*out || rc < 0)
        return rc;
    if (!target)
        return error_set(error, -ENOENT,
                         "there are no sessions; start one with 'tapline run -- COMMAND'");
    return error_set(error, -ENOENT,
                     "there is no session or recording '%.200s'; 'tapline ps' lists the sessions",
                     target);
}
