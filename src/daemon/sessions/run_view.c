#include "daemon/sessions/run_view.h"

#include "daemon/sessions/sessions.h"
#include "daemon/sessions/totals.h"
#include "decode/profile/process.h"
#include "decode/query/session.h"

#include <inttypes.h>

/* Feeds a merge, but holds the first profile back in case it is the only one. */
struct viewing {
    struct merge *merge;
    struct profile *first;
    size_t count;
};

static void add_first(struct viewing *viewing)
{
    if (viewing->first)
        merge_add_and_keep(viewing->merge, viewing->first);
    profile_destroy(viewing->first);
    viewing->first = NULL;
}

static void add_to_view(struct viewing *viewing, struct profile *profile)
{
    add_first(viewing);
    viewing->first = profile;
    if (viewing->count++)
        add_first(viewing);
}

static int add_sessions(struct viewing *viewing, const struct array *sessions, struct error *error)
{
    struct array ended = {0};
    int rc = 0;
    ARRAY_EACH (sessions, struct session *, entry) {
        struct profile *profile = NULL;
        rc = rc < 0 ? rc : session_snapshot_for_run(*entry, error, &profile);
        if (rc < 0 || session_was_only_passing(profile)) {
            profile_destroy(profile);
        } else if (profile->process->row.state == STATE_RUNNING) {
            add_to_view(viewing, profile);
        } else if (!array_append(&ended, sizeof(void *), &profile, 1)) {
            profile_destroy(profile);
            rc = error_memory(error);
        }
    }
    ARRAY_EACH (&ended, struct profile *, profile)
        add_to_view(viewing, *profile);
    array_deinit(&ended);
    return rc;
}

static bool has_id(const struct session *session, const void *id)
{
    return session->id == *(const uint64_t *)id;
}

static struct profile *reload(void *context, uint64_t id)
{
    const struct session *member = context;
    struct array found = sessions_select(member->daemon, member->uid, has_id, &id);
    struct profile *profile = NULL;
    if (found.count)
        session_snapshot(*(struct session **)found.items, &(struct error){0}, &profile);
    sessions_release(&found);
    return profile;
}

int run_view(const struct session *member, struct merge *merge, struct error *error,
             struct profile **out)
{
    /* Selected first, so that a session which is evicted meanwhile is in the sum. */
    struct array sessions = totals_sessions(member);
    struct profile *sum = NULL;
    struct viewing viewing = {.merge = merge};
    merge_clear(merge);
    int rc = totals_copy_sum(member, &sessions, error, &sum);
    rc = rc < 0 ? rc : add_sessions(&viewing, &sessions, error);
    sessions_release(&sessions);
    if (rc == 0 && !sum && !viewing.count)
        rc = error_set(error, -ENOENT, "r%" PRIu64 " has been removed", member->run_id);
    if (rc == 0 && !sum && viewing.first) {
        *out = merge_view_of_one(viewing.first);
    } else if (rc == 0) {
        add_first(&viewing);
        if (sum)
            merge_add(merge, sum);
        *out = merge_view(merge, (struct merge_reloader){reload, (void *)member});
    } else {
        profile_destroy(viewing.first);
    }
    profile_destroy(sum);
    return rc == 0 && !*out ? error_memory(error) : rc;
}
