#include "daemon/sessions/run_view.h"

#include "daemon/sessions/sessions.h"
#include "daemon/sessions/totals.h"
#include "decode/profile/process.h"
#include "decode/query/session.h"

#include <inttypes.h>

static int add_sessions(struct merge *merge, const struct array *sessions, struct error *error)
{
    struct array ended = {0};
    int rc = 0;
    ARRAY_EACH (sessions, struct session *, entry) {
        struct profile *profile = NULL;
        rc = rc < 0 ? rc : session_snapshot_for_run(*entry, error, &profile);
        bool counts = rc == 0 && !session_was_only_passing(profile);
        if (counts && profile->process->row.state == STATE_RUNNING)
            merge_add_and_keep(merge, profile);
        else if (counts && array_append(&ended, sizeof(void *), &profile, 1))
            continue;
        else if (counts)
            rc = error_memory(error);
        profile_destroy(profile);
    }
    ARRAY_EACH (&ended, struct profile *, profile) {
        merge_add_and_keep(merge, *profile);
        profile_destroy(*profile);
    }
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
    int rc = totals_copy_sum(member, &sessions, error, &sum);
    if (rc == 0 && !sum && !sessions.count) {
        rc = error_set(error, -ENOENT, "r%" PRIu64 " has been removed", member->run_id);
    } else if (rc == 0 && !sum && sessions.count == 1) {
        rc = session_snapshot(*(struct session **)sessions.items, error, out);
        *out = rc == 0 ? merge_view_of_one(*out) : NULL;
    } else if (rc == 0) {
        merge_clear(merge);
        rc = add_sessions(merge, &sessions, error);
        if (rc == 0 && sum)
            merge_add(merge, sum);
        *out = rc == 0 ? merge_view(merge, (struct merge_reloader){reload, (void *)member}) : NULL;
    }
    sessions_release(&sessions);
    profile_destroy(sum);
    return rc == 0 && !*out ? error_memory(error) : rc;
}
