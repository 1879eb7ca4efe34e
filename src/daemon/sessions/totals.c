#include "daemon/sessions/totals.h"

#include "daemon/sessions/sessions.h"
#include "daemon/sessions/store.h"
#include "decode/profile/run/members.h"
#include "decode/run/merge.h"

#include <inttypes.h>
#include <stdlib.h>

/* A wrapper script that ends in exec is common, and not worth a second copy of the profile. */
enum { MAX_UNSUMMED_IMAGES = 8 };

struct total {
    struct daemon *daemon;
    uint64_t id, key; /* no key if it is from the store */
    uid_t uid;

    /* Under the lock of the table. */
    size_t references, listed_count, active_count;

    _Atomic uint64_t session_count, last_heapshot;
    _Atomic bool has_descendants;
    _Atomic uint32_t enabled, disabled; /* the classes that were switched for the whole run */

    /* Guards the rest, and `is_summed` of its sessions. */
    pthread_mutex_t lock;
    struct merge *merge; /* NULL while there is no sum, or only the file has it */
    uint64_t stored_bytes;
    bool has_changed, has_unsummed;
};

struct totals {
    pthread_mutex_t lock;
    struct map by_id, by_key; /* of struct total * */
};

static uint64_t key_of(uint64_t run_key, uid_t uid)
{
    return run_key ^ hash_u64(uid);
}

/* With the lock of the table. */
static struct total *create(struct session *session, uint64_t key)
{
    struct totals *totals = session->daemon->totals;
    struct total *total = malloc(sizeof *total);
    if (!total)
        return NULL;
    *total = (struct total){session->daemon, session->run_id, key, session->uid,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    if (map_put(&totals->by_id, total->id, (uintptr_t)total) &&
        (!key || map_put(&totals->by_key, key, (uintptr_t)total)))
        return total;
    map_remove(&totals->by_id, total->id);
    free(total);
    return NULL;
}

/* With the lock of the table. */
static bool join(struct session *session, struct total *total)
{
    if (!total)
        return false;
    session->total = total;
    session->run_id = total->id;
    total->references++;
    total->listed_count++;
    total->session_count++;
    return true;
}

bool totals_join(struct session *session, uint64_t (*next_id)(struct daemon *daemon))
{
    struct totals *totals = session->daemon->totals;
    if (!session->process[PROCESS_RUN])
        return true;
    uint64_t key = key_of(session->process[PROCESS_RUN], session->uid);
    pthread_mutex_lock(&totals->lock);
    struct total *total = (struct total *)map_get(&totals->by_key, key);
    if (!total) {
        session->run_id = next_id(session->daemon);
        total = create(session, key);
    }
    if (join(session, total))
        total->active_count++;
    pthread_mutex_unlock(&totals->lock);
    return total;
}

bool totals_join_stored(struct session *session)
{
    struct totals *totals = session->daemon->totals;
    if (!session->run_id)
        return true;
    pthread_mutex_lock(&totals->lock);
    struct total *total = (struct total *)map_get(&totals->by_id, session->run_id);
    bool has_joined = join(session, total ? total : create(session, 0));
    pthread_mutex_unlock(&totals->lock);
    return has_joined;
}

bool totals_add_stored(struct daemon *daemon, uint64_t run_id, const char *opening, uint64_t bytes)
{
    struct total *total = (struct total *)map_get(&daemon->totals->by_id, run_id);
    if (!total)
        return false;
    char *rest = NULL;
    uint64_t session_count = opening ? strtoull(opening, &rest, 10) : 0;
    total->session_count = MAX(total->session_count, session_count);
    total->has_descendants = !rest || strtoull(rest, NULL, 10);
    total->stored_bytes = bytes;
    sessions_note_run_stored(daemon, total->uid, 0, bytes);
    return true;
}

static void release(struct total *total)
{
    struct totals *totals = total->daemon->totals;
    pthread_mutex_lock(&totals->lock);
    bool was_last = !--total->references;
    if (was_last) {
        map_remove(&totals->by_id, total->id);
        if (map_get(&totals->by_key, total->key) == (uintptr_t)total)
            map_remove(&totals->by_key, total->key);
    }
    pthread_mutex_unlock(&totals->lock);
    if (!was_last)
        return;
    if (total->stored_bytes && !total->listed_count) {
        store_delete_run(total->daemon, total->id);
        sessions_note_run_stored(total->daemon, total->uid, total->stored_bytes, 0);
    }
    merge_destroy(total->merge);
    free(total);
}

void totals_leave(struct session *session)
{
    if (session->total)
        release(session->total);
}

void totals_note_unlisted(struct session *session)
{
    struct total *total = session->total;
    if (!total)
        return;
    pthread_mutex_lock(&total->daemon->totals->lock);
    total->listed_count--;
    pthread_mutex_unlock(&total->daemon->totals->lock);
}

static bool is_of_run(const struct session *session, const void *total)
{
    return session->total == total;
}

struct array totals_sessions(const struct session *member)
{
    return sessions_select(member->daemon, member->uid, is_of_run, member->total);
}

uint64_t totals_session_count(const struct session *member)
{
    return member->total->session_count;
}

bool totals_have_descendants(const struct session *member)
{
    return member->total->has_descendants;
}

uint64_t totals_next_heapshot(const struct session *member)
{
    return atomic_fetch_add(&member->total->last_heapshot, 1) + 1;
}

void totals_note_switch(const struct session *member, const struct event *command)
{
    struct total *total = member->total;
    uint32_t on = (uint32_t)command->field[ENABLED_ON];
    uint32_t off = (uint32_t)command->field[ENABLED_OFF];
    total->enabled = (total->enabled | on) & ~off;
    total->disabled = (total->disabled | off) & ~on;
}

struct switched totals_switched(const struct session *member)
{
    const struct total *total = member->total;
    return total ? (struct switched){total->enabled, total->disabled} : (struct switched){0};
}

/* With its lock. `*out` stays NULL if no session has been summed. */
static int copy_sum(struct total *total, struct error *error, struct profile **out)
{
    if (total->merge)
        return (*out = merge_total(total->merge)) ? 0 : error_memory(error);
    return total->stored_bytes ? store_load_run(total->daemon, total->id, error, out) : 0;
}

/* With its lock. */
static bool open_merge(struct total *total)
{
    struct profile *stored = NULL;
    if (total->merge)
        return true;
    if (copy_sum(total, &(struct error){0}, &stored) == 0 && (total->merge = merge_create()) &&
        stored)
        merge_add(total->merge, stored);
    profile_destroy(stored);
    return total->merge;
}

/* With its lock. */
static void sum_up(struct total *total, struct session *session, const struct profile *profile)
{
    merge_add(total->merge, profile);
    session->is_summed = true;
    total->has_changed = true;
}

/* With its lock. */
static void sum_up_earlier(struct session *latest)
{
    struct array sessions = totals_sessions(latest);
    ARRAY_EACH (&sessions, struct session *, entry) {
        struct profile *profile = NULL;
        if ((*entry)->awaits_summing && !(*entry)->is_summed &&
            session_snapshot(*entry, &(struct error){0}, &profile) == 0)
            sum_up(latest->total, *entry, profile);
        profile_destroy(profile);
    }
    sessions_release(&sessions);
    latest->total->has_unsummed = false;
}

static bool is_among(const struct session *session, const void *ids)
{
    return map_get(ids, session->id);
}

static void evict(struct total *total, const struct array *dropped)
{
    struct map ids = {0};
    ARRAY_EACH (dropped, const uint64_t, id)
        map_put(&ids, *id, 1);
    struct array sessions =
        ids.count ? sessions_select(total->daemon, total->uid, is_among, &ids) : (struct array){0};
    ARRAY_EACH (&sessions, struct session *, entry)
        sessions_remove(*entry);
    sessions_release(&sessions);
    map_deinit(&ids);
}

void totals_add_finished(struct session *session, const struct profile *profile)
{
    struct total *total = session->total;
    if (!total)
        return;
    struct array dropped = {0};
    workers_lock(&total->lock);
    if (!session_is_root(session))
        total->has_descendants = true;
    if ((total->has_descendants || total->session_count > MAX_UNSUMMED_IMAGES) &&
        open_merge(total)) {
        if (total->has_unsummed)
            sum_up_earlier(session);
        sum_up(total, session, profile);
        merge_trim(total->merge, &dropped);
    } else {
        session->awaits_summing = total->has_unsummed = true;
    }
    /* Under the lock, so that no file lacks a session that is still there to be counted again. */
    evict(total, &dropped);
    pthread_mutex_unlock(&total->lock);
    array_deinit(&dropped);
}

/* With its lock. */
static void save(struct total *total)
{
    struct profile *sum = total->has_changed ? merge_total(total->merge) : NULL;
    char opening[48];
    snprintf(opening, sizeof opening, "%" PRIu64 " %d", total->session_count,
             total->has_descendants);
    uint64_t bytes = sum ? store_save_run(total->daemon, total->id, opening, sum) : 0;
    profile_destroy(sum);
    if (!bytes)
        return;
    sessions_note_run_stored(total->daemon, total->uid, total->stored_bytes, bytes);
    total->stored_bytes = bytes;
    total->has_changed = false;
}

void totals_note_done(struct session *session)
{
    struct total *total = session->total;
    if (!total)
        return;
    total->session_count -= session->is_passing;
    pthread_mutex_lock(&total->daemon->totals->lock);
    bool was_last = !--total->active_count;
    pthread_mutex_unlock(&total->daemon->totals->lock);
    if (!was_last)
        return;
    workers_lock(&total->lock);
    save(total);
    if (!total->has_changed) {
        merge_destroy(total->merge);
        total->merge = NULL;
    }
    pthread_mutex_unlock(&total->lock);
}

void totals_save_all(struct daemon *daemon)
{
    struct array active = {0};
    pthread_mutex_lock(&daemon->totals->lock);
    MAP_EACH (&daemon->totals->by_key, entry) {
        struct total *total = (struct total *)entry->value;
        if (total && total->active_count && array_append(&active, sizeof(void *), &total, 1))
            total->references++;
    }
    pthread_mutex_unlock(&daemon->totals->lock);
    ARRAY_EACH (&active, struct total *, total) {
        workers_lock(&(*total)->lock);
        save(*total);
        pthread_mutex_unlock(&(*total)->lock);
        release(*total);
    }
    array_deinit(&active);
}

int totals_copy_sum(const struct session *member, struct array *sessions, struct error *error,
                    struct profile **sum)
{
    struct total *total = member->total;
    struct array summed = {0};
    struct map listed = {0};
    workers_lock(&total->lock);
    int rc = copy_sum(total, error, sum);
    /* After a restart, only the file knows. */
    for (size_t i = 0; *sum && !total->key && i < members_of(*sum)->rows.count; i++) {
        if (!map_put(&listed, ARRAY_AT(&members_of(*sum)->rows, struct member_row, i)->session, 1))
            rc = error_memory(error);
    }
    if (!array_reserve(&summed, sizeof(void *), sessions->count))
        rc = error_memory(error);
    size_t kept = 0;
    ARRAY_EACH (sessions, struct session *, entry) {
        if (rc == 0 && ((*entry)->is_summed || map_get(&listed, (*entry)->id)))
            array_append(&summed, sizeof(void *), entry, 1);
        else
            *ARRAY_AT(sessions, struct session *, kept++) = *entry;
    }
    sessions->count = kept;
    pthread_mutex_unlock(&total->lock);
    sessions_release(&summed);
    map_deinit(&listed);
    return rc;
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->totals = malloc(sizeof *daemon->totals)))
        return error_memory(error);
    *daemon->totals = (struct totals){.lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

const struct service totals_service = {.start = start};
