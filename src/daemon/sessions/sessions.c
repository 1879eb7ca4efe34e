#include "daemon/sessions/sessions.h"

#include "common/clock.h"
#include "daemon/sessions/runs.h"
#include "daemon/sessions/store.h"

#include <stdlib.h>
#include <unistd.h>

#define SHORT_SESSION_NS (10 * NS_PER_S)
#define STOP_PATIENCE_NS (30 * NS_PER_S)

struct sessions {
    pthread_mutex_t lock;
    pthread_cond_t done;
    pthread_mutex_t numbering; /* keeps the list in the order of ids */
    struct array list;
    size_t busy; /* sessions whose threads are at work */
    uint64_t stored_bytes;
};

static bool append(struct session *session, bool busy)
{
    struct sessions *sessions = session->daemon->sessions;
    pthread_mutex_lock(&sessions->lock);
    bool fits = array_append(&sessions->list, sizeof(void *), &session, 1);
    if (fits) {
        session_retain(session);
        sessions->busy += busy;
        sessions->stored_bytes += session->listing.stored_bytes;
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
    pthread_mutex_lock(&daemon->sessions->numbering);
    int rc = daemon->number_session(session, process, error);
    if (rc == 0 && !append(session, true))
        rc = error_memory(error);
    pthread_mutex_unlock(&daemon->sessions->numbering);
    return rc;
}

bool sessions_add_stored(struct session *session)
{
    return append(session, false);
}

/* With the lock. Returns whether it was listed, and the list's reference is then the caller's. */
static bool unlist(struct sessions *sessions, struct session *session)
{
    bool listed = !session->listing.removed;
    session->listing.removed = true;
    for (size_t i = 0; listed && i < sessions->list.count; i++) {
        if (*ARRAY_AT(&sessions->list, struct session *, i) == session)
            array_remove(&sessions->list, sizeof(void *), i, 1);
    }
    sessions->stored_bytes -= session->listing.stored_bytes;
    session->listing.stored_bytes = 0;
    return listed;
}

void sessions_remove(struct session *session)
{
    struct sessions *sessions = session->daemon->sessions;
    pthread_mutex_lock(&sessions->lock);
    bool listed = unlist(sessions, session);
    pthread_mutex_unlock(&sessions->lock);
    store_delete(session);
    if (listed)
        session_release(session);
}

static int worth(const struct session *session)
{
    const struct listing *listing = &session->listing;
    if (listing->state == STATE_KILLED)
        return 2;
    return session->process[PROCESS_FLAGS] & PROCESS_IS_ROOT ||
           listing->duration_ns >= SHORT_SESSION_NS;
}

struct account {
    uid_t user;
    struct allowance used;
    struct session *newest, *victim;
};

static bool exceeds(struct allowance used, struct allowance allowance)
{
    return used.sessions > allowance.sessions || used.stored_bytes > allowance.stored_bytes;
}

/* The summary of a run is about the last image of its first process. */
static bool is_awaited(const struct session *session)
{
    return session->process[PROCESS_FLAGS] & PROCESS_IS_ROOT &&
           session->listing.state != STATE_REPLACED &&
           runs_await_outcome(session->daemon, session->process[PROCESS_RUN]);
}

/* A user's newest session stays, or a full store would take a run's result before it is read. */
static void charge(struct array *accounts, struct session *session)
{
    struct account *account = NULL;
    ARRAY_EACH (accounts, struct account, each)
        account = each->user == session->uid ? each : account;
    if (!account && !(account = ARRAY_PUSH(accounts, struct account)))
        return;
    struct session *older = account->newest;
    if (older && older->listing.summary && !older->listing.damaged &&
        (!account->victim || worth(older) < worth(account->victim)) && !is_awaited(older))
        account->victim = older;
    account->user = session->uid;
    account->newest = session;
    account->used.sessions++;
    account->used.stored_bytes += session->listing.stored_bytes;
}

/* Chosen and unlisted in one step, or two threads would each make the same room. */
static struct session *take_victim(struct sessions *sessions, struct allowance allowance)
{
    struct array accounts = {0};
    struct session *victim = NULL;
    pthread_mutex_lock(&sessions->lock);
    if (exceeds((struct allowance){sessions->list.count, sessions->stored_bytes}, allowance)) {
        ARRAY_EACH (&sessions->list, struct session *, entry)
            charge(&accounts, *entry);
    }
    ARRAY_EACH (&accounts, const struct account, account)
        victim = !victim && exceeds(account->used, allowance) ? account->victim : victim;
    if (victim)
        unlist(sessions, victim);
    pthread_mutex_unlock(&sessions->lock);
    array_deinit(&accounts);
    return victim;
}

void sessions_evict(struct daemon *daemon, struct allowance allowance)
{
    for (struct session *victim; (victim = take_victim(daemon->sessions, allowance));) {
        store_delete(victim);
        session_release(victim);
    }
}

void sessions_note_end(struct session *session, enum session_state state, uint64_t duration_ns)
{
    pthread_mutex_lock(&session->daemon->sessions->lock);
    session->listing.state = state;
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
    if (!removed) {
        sessions->stored_bytes += bytes - session->listing.stored_bytes;
        session->listing.stored_bytes = bytes;
    }
    pthread_mutex_unlock(&sessions->lock);
    if (removed)
        store_delete(session);
}

void sessions_note_done(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->sessions->lock);
    daemon->sessions->busy--;
    pthread_cond_broadcast(&daemon->sessions->done);
    pthread_mutex_unlock(&daemon->sessions->lock);
}

struct session_counts sessions_count(struct daemon *daemon)
{
    struct sessions *sessions = daemon->sessions;
    pthread_mutex_lock(&sessions->lock);
    struct session_counts counts = {sessions->list.count, sessions->busy, sessions->stored_bytes};
    pthread_mutex_unlock(&sessions->lock);
    return counts;
}

struct array sessions_select(struct daemon *daemon, uid_t viewer, session_filter *filter,
                             const void *argument)
{
    struct array selected = {0};
    pthread_mutex_lock(&daemon->sessions->lock);
    bool sees_all = daemon_lets_see(viewer, 0);
    ARRAY_EACH (&daemon->sessions->list, struct session *, entry) {
        if ((sees_all || (*entry)->uid == viewer) && (!filter || filter(*entry, argument)) &&
            array_append(&selected, sizeof(void *), entry, 1))
            session_retain(*entry);
    }
    pthread_mutex_unlock(&daemon->sessions->lock);
    return selected;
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
                                          .done = PTHREAD_COND_INITIALIZER,
                                          .numbering = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

static void stop(struct daemon *daemon)
{
    atomic_store(&daemon->stopping, true);
    struct array running = sessions_select(daemon, 0, sessions_is_running, NULL);
    ARRAY_EACH (&running, struct session *, entry) {
        session_lock(*entry);
        if ((*entry)->source && (*entry)->source->interrupt)
            (*entry)->source->interrupt(*entry);
        session_unlock(*entry);
    }
    sessions_release(&running);

    uint64_t deadline_ns = clock_now_ns() + STOP_PATIENCE_NS;
    pthread_mutex_lock(&daemon->sessions->lock);
    while (daemon->sessions->busy &&
           thread_wait(&daemon->sessions->done, &daemon->sessions->lock, deadline_ns))
        continue;
    pthread_mutex_unlock(&daemon->sessions->lock);
}

const struct service sessions_service = {start, .stop = stop};
