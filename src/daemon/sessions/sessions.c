#include "daemon/sessions/sessions.h"

#include "common/clock.h"
#include "daemon/sessions/runs.h"
#include "daemon/sessions/store.h"
#include "daemon/sessions/totals.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define SHORT_SESSION_NS (10 * NS_PER_S)
#define STOP_PATIENCE_NS (30 * NS_PER_S)

struct account {
    uid_t user;
    struct allowance used;
};

struct sessions {
    pthread_mutex_t lock;
    pthread_mutex_t numbering; /* keeps the list in the order of ids */
    struct array list;
    struct session *active; /* from sessions_add to sessions_note_done, listed or not */
    size_t active_count;
    struct array accounts; /* of what is listed */
    uint64_t stored_bytes;
};

/* With the lock. NULL only for a new user, when out of memory. */
static struct account *account_of(struct sessions *sessions, uid_t user)
{
    ARRAY_EACH (&sessions->accounts, struct account, account) {
        if (account->user == user)
            return account;
    }
    struct account *account = ARRAY_PUSH(&sessions->accounts, struct account);
    if (account)
        account->user = user;
    return account;
}

/* With the lock, for a listed session. */
static void set_stored_bytes(struct sessions *sessions, struct session *session, uint64_t bytes)
{
    uint64_t change = bytes - session->listing.stored_bytes;
    account_of(sessions, session->uid)->used.stored_bytes += change;
    sessions->stored_bytes += change;
    session->listing.stored_bytes = bytes;
}

static bool append(struct session *session, bool is_active, uint64_t stored_bytes)
{
    struct sessions *sessions = session->daemon->sessions;
    pthread_mutex_lock(&sessions->lock);
    struct account *account = account_of(sessions, session->uid);
    bool fits = account && array_append(&sessions->list, sizeof(void *), &session, 1);
    if (fits) {
        session_retain(session);
        account->used.sessions++;
        set_stored_bytes(sessions, session, stored_bytes);
    }
    if (fits && is_active) {
        DL_APPEND2(sessions->active, session, listing.prev_active, listing.next_active);
        sessions->active_count++;
    }
    pthread_mutex_unlock(&sessions->lock);
    return fits;
}

int sessions_add(struct session *session, const struct event *process, struct error *error)
{
    struct daemon *daemon = session->daemon;
    if (atomic_load(&daemon->stopping))
        return error_set(error, -ESHUTDOWN, "the daemon is stopping");
    size_t most = SESSIONS_MAX_RUNNING -
                  (daemon_lets_see(session->uid, geteuid()) ? 0 : SESSIONS_KEPT_FOR_OWNER);
    if (sessions_count(daemon).running >= most)
        return error_set(error, -EMFILE, "the daemon already has %zu running sessions", most);
    workers_lock(&daemon->sessions->numbering);
    int rc = daemon->number_session(session, process, error);
    bool is_unlisted = rc == 0 && !append(session, true, 0);
    pthread_mutex_unlock(&daemon->sessions->numbering);
    if (is_unlisted) {
        totals_note_unlisted(session);
        totals_note_done(session);
        return error_memory(error);
    }
    return rc;
}

bool sessions_add_stored(struct session *session, uint64_t stored_bytes)
{
    return append(session, false, stored_bytes);
}

/* With the lock. The list's reference is then the caller's. */
static void unlist(struct sessions *sessions, size_t index)
{
    struct session *session = *ARRAY_AT(&sessions->list, struct session *, index);
    array_remove(&sessions->list, sizeof(void *), index, 1);
    session->listing.removed = true;
    set_stored_bytes(sessions, session, 0);
    account_of(sessions, session->uid)->used.sessions--;
}

void sessions_remove(struct session *session)
{
    struct sessions *sessions = session->daemon->sessions;
    pthread_mutex_lock(&sessions->lock);
    bool listed = !session->listing.removed;
    bool has_file = session->listing.stored_bytes || session->listing.damaged;
    if (listed) {
        /* From the end, since most are forks that have just gone on to exec. */
        size_t index = sessions->list.count - 1;
        while (*ARRAY_AT(&sessions->list, struct session *, index) != session)
            index--;
        unlist(sessions, index);
    }
    pthread_mutex_unlock(&sessions->lock);
    if (has_file)
        store_delete(session);
    if (listed) {
        totals_note_unlisted(session);
        session_release(session);
    }
}

static int worth(const struct session *session)
{
    const struct listing *listing = &session->listing;
    if (listing->state == STATE_KILLED)
        return 2;
    return session_is_root(session) || listing->duration_ns >= SHORT_SESSION_NS;
}

static bool exceeds(struct allowance used, struct allowance allowance)
{
    return used.sessions > allowance.sessions || used.stored_bytes > allowance.stored_bytes;
}

/* The summary of a run is about the last image of its first process. */
static bool is_awaited(const struct session *session)
{
    return session_is_root(session) && session->listing.state != STATE_REPLACED &&
           runs_await_outcome(session->daemon, session->process[PROCESS_RUN]);
}

/*
 * The index of the user's oldest session of the least worth, or SIZE_MAX. The newest stays, or a
 * full store would take a run's result before it is read.
 */
static size_t find_victim(const struct sessions *sessions, const struct account *account)
{
    size_t victim = SIZE_MAX;
    int least = INT_MAX;
    for (size_t i = 0, left = account->used.sessions; left > 1 && least > 0; i++) {
        const struct session *session = *ARRAY_AT(&sessions->list, struct session *, i);
        if (session->uid != account->user)
            continue;
        left--;
        if (session->listing.summary && !session->listing.damaged && worth(session) < least &&
            !is_awaited(session)) {
            victim = i;
            least = worth(session);
        }
    }
    return victim;
}

/* Chosen and unlisted in one step, or two threads would each make the same room. */
static struct session *take_victim(struct sessions *sessions, struct allowance allowance)
{
    size_t index = SIZE_MAX;
    pthread_mutex_lock(&sessions->lock);
    ARRAY_EACH (&sessions->accounts, const struct account, account) {
        if (index == SIZE_MAX && exceeds(account->used, allowance))
            index = find_victim(sessions, account);
    }
    struct session *victim =
        index == SIZE_MAX ? NULL : *ARRAY_AT(&sessions->list, struct session *, index);
    if (victim)
        unlist(sessions, index);
    pthread_mutex_unlock(&sessions->lock);
    return victim;
}

void sessions_evict(struct daemon *daemon, struct allowance allowance)
{
    for (struct session *victim; (victim = take_victim(daemon->sessions, allowance));) {
        store_delete(victim);
        totals_note_unlisted(victim);
        session_release(victim);
    }
}

void sessions_note_end(struct session *session, enum session_state state, uint64_t started_unix_ms,
                       uint64_t duration_ns)
{
    pthread_mutex_lock(&session->daemon->sessions->lock);
    session->listing.state = state;
    session->listing.started_unix_ms = started_unix_ms;
    session->listing.duration_ns = duration_ns;
    pthread_mutex_unlock(&session->daemon->sessions->lock);
}

void sessions_note_summary(struct session *session, char *summary)
{
    pthread_mutex_lock(&session->daemon->sessions->lock);
    session->listing.summary = summary;
    pthread_mutex_unlock(&session->daemon->sessions->lock);
}

void sessions_note_stored(struct session *session, uint64_t bytes)
{
    struct sessions *sessions = session->daemon->sessions;
    pthread_mutex_lock(&sessions->lock);
    bool removed = session->listing.removed;
    if (!removed)
        set_stored_bytes(sessions, session, bytes);
    pthread_mutex_unlock(&sessions->lock);
    if (removed)
        store_delete(session);
}

void sessions_note_run_stored(struct daemon *daemon, uid_t user, uint64_t old_bytes, uint64_t bytes)
{
    pthread_mutex_lock(&daemon->sessions->lock);
    struct account *account = account_of(daemon->sessions, user);
    if (account)
        account->used.stored_bytes += bytes - old_bytes;
    daemon->sessions->stored_bytes += bytes - old_bytes;
    pthread_mutex_unlock(&daemon->sessions->lock);
}

void sessions_note_done(struct session *session)
{
    struct sessions *sessions = session->daemon->sessions;
    totals_note_done(session);
    pthread_mutex_lock(&sessions->lock);
    DL_DELETE2(sessions->active, session, listing.prev_active, listing.next_active);
    sessions->active_count--;
    pthread_mutex_unlock(&sessions->lock);
    if (atomic_load(&session->daemon->stopping))
        loop_interrupt(session->daemon);
}

struct session_counts sessions_count(struct daemon *daemon)
{
    struct sessions *sessions = daemon->sessions;
    pthread_mutex_lock(&sessions->lock);
    struct session_counts counts = {sessions->list.count, sessions->active_count,
                                    sessions->stored_bytes};
    pthread_mutex_unlock(&sessions->lock);
    return counts;
}

struct selection {
    uid_t viewer;
    bool sees_all;
    session_filter *filter;
    const void *argument;
    struct array selected;
};

static void consider(struct selection *selection, struct session *session)
{
    if ((selection->sees_all || session->uid == selection->viewer) && !session->listing.removed &&
        (!selection->filter || selection->filter(session, selection->argument)) &&
        array_append(&selection->selected, sizeof(void *), &session, 1))
        session_retain(session);
}

struct array sessions_select(struct daemon *daemon, uid_t viewer, session_filter *filter,
                             const void *argument)
{
    struct selection selection = {viewer, daemon_lets_see(viewer, 0), filter, .argument = argument};
    pthread_mutex_lock(&daemon->sessions->lock);
    ARRAY_EACH (&daemon->sessions->list, struct session *, entry)
        consider(&selection, *entry);
    pthread_mutex_unlock(&daemon->sessions->lock);
    return selection.selected;
}

struct array sessions_select_active(struct daemon *daemon, uid_t viewer, session_filter *filter,
                                    const void *argument)
{
    struct selection selection = {viewer, daemon_lets_see(viewer, 0), filter, .argument = argument};
    pthread_mutex_lock(&daemon->sessions->lock);
    for (struct session *each = daemon->sessions->active; each; each = each->listing.next_active)
        consider(&selection, each);
    pthread_mutex_unlock(&daemon->sessions->lock);
    return selection.selected;
}

void sessions_release(struct array *selected)
{
    ARRAY_EACH (selected, struct session *, entry)
        session_release(*entry);
    array_deinit(selected);
}

bool sessions_is_running(const struct session *session, const void *unused)
{
    (void)unused;
    return session->listing.state == STATE_RUNNING;
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->sessions = malloc(sizeof *daemon->sessions)))
        return error_memory(error);
    *daemon->sessions = (struct sessions){.lock = PTHREAD_MUTEX_INITIALIZER,
                                          .numbering = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

static void stop(struct daemon *daemon)
{
    atomic_store(&daemon->stopping, true);
    struct array running = sessions_select_active(daemon, 0, sessions_is_running, NULL);
    ARRAY_EACH (&running, struct session *, entry) {
        session_lock(*entry);
        session_wake(*entry);
        session_unlock(*entry);
    }
    sessions_release(&running);

    uint64_t deadline_ns = clock_now_ns() + STOP_PATIENCE_NS;
    while (sessions_count(daemon).running && clock_now_ns() < deadline_ns)
        loop_turn(daemon);
}

const struct service sessions_service = {start, .stop = stop};
