#include "daemon/sessions/store.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/io.h"
#include "daemon/sessions/sessions.h"
#include "decode/profile/process.h"
#include "decode/query/session.h"
#include "decode/stream/input.h"
#include "decode/stream/stored.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAVE_PERIOD_NS (2 * NS_PER_S)

enum { MAX_STORED = 10000, MAX_SAVING_SHARE = 20, DISK_BLOCK = 4096 };

struct store {
    char folder[PATH_MAX]; /* ends with a slash */
    int counter_fd;
    uint64_t last_id;
    struct daemon *daemon;
    struct work saver; /* of the running sessions */
    _Atomic bool saving;
    _Atomic uint64_t next_save_ns;
};

struct path {
    char text[PATH_MAX + NAME_MAX + 1];
};

static struct path path_of(const struct store *store, uint64_t id)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%ss%" PRIu64 ".session", store->folder, id);
    return path;
}

static int number_session(struct session *session, const struct event *process, struct error *error)
{
    (void)process, (void)error;
    struct store *store = session->daemon->store;
    /* Locked, since daemons with different runtime folders may share this one. */
    char digits[24] = "";
    flock(store->counter_fd, LOCK_EX);
    uint64_t counted =
        pread(store->counter_fd, digits, sizeof digits - 1, 0) > 0 ? strtoull(digits, NULL, 10) : 0;
    store->last_id = MAX(counted, store->last_id) + 1;
    int length = snprintf(digits, sizeof digits, "%" PRIu64 "\n", store->last_id);
    (void)!pwrite(store->counter_fd, digits, (size_t)length, 0);
    flock(store->counter_fd, LOCK_UN);
    session->id = store->last_id;
    return 0;
}

/* The owner, the flags and the state, then the SESSION object. */
static char *opening_of(const struct session *session, const struct profile *profile)
{
    char *summary = session_summary_text(profile);
    char *opening = NULL;
    if (summary &&
        asprintf(&opening, "%u %" PRIu64 " %" PRIu64 " %s", session->uid,
                 session->process[PROCESS_FLAGS], profile->process->row.state, summary) < 0)
        opening = NULL;
    free(summary);
    return opening;
}

static int save(struct session *session, const struct profile *profile, struct error *error)
{
    struct store *store = session->daemon->store;
    struct new_file file;
    struct path path = path_of(store, session->id);
    if (access(store->folder, F_OK) < 0 && files_make_folders(path.text) < 0)
        return error_system(error, "cannot make the folder %.900s", store->folder);
    int rc = new_file_open(&file, path.text, error);
    if (rc < 0)
        return rc;
    char *opening = opening_of(session, profile);
    errno = -(opening ? stored_write(fileno(file.stream), opening, profile) : -ENOMEM);
    rc = errno ? error_system(error, "cannot write %s", file.path) : 0;
    free(opening);
    off_t size = lseek(fileno(file.stream), 0, SEEK_CUR);
    if (new_file_close(&file, rc == 0, error) < 0 || rc < 0)
        return -EIO;
    sessions_note_stored(session, ((uint64_t)size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK);
    return 0;
}

static void keep_within_quota(struct daemon *daemon)
{
    sessions_evict(daemon, (struct allowance){MAX_STORED, daemon->options.quota_bytes});
}

/* Saves a copy, because a query meanwhile settles the profile, which rewrites some tables. */
void store_put_away(struct session *session)
{
    struct error error = {"out of memory"};
    workers_lock(&session->saving);
    session_lock(session);
    struct profile *tables = profile_copy(session->profile);
    session_unlock(session);
    bool saved = session->daemon->store && tables && save(session, tables, &error) == 0;

    session_lock(session);
    struct profile *whole = tables ? session->profile : NULL;
    if (tables)
        session->profile = saved ? NULL : tables;
    if (!saved && session->daemon->store)
        process_warn(session->profile, false, "this session will not outlive the daemon: %s",
                     error.message);
    session_unlock(session);
    pthread_mutex_unlock(&session->saving);
    profile_destroy(whole);
    profile_destroy(saved ? tables : NULL);
    if (session->daemon->store)
        keep_within_quota(session->daemon);
}

int store_load(const struct session *session, struct error *error, struct profile **out)
{
    if (!session->daemon->store)
        return error_set(error, -ENOENT, "s%" PRIu64 " could not be started", session->id);
    struct path path = path_of(session->daemon->store, session->id);
    struct input input;
    struct error cause;
    int rc = input_map(path.text, &cause, &input);
    if (rc == 0)
        rc = stored_read(input.data, input.size, &cause, out);
    input_close(&input);
    return rc < 0 ? error_set(error, rc, "cannot read s%" PRIu64 ": %.900s", session->id,
                              cause.message)
                  : 0;
}

void store_delete(const struct session *session)
{
    if (session->daemon->store)
        unlink(path_of(session->daemon->store, session->id).text);
}

void store_describe(struct daemon *daemon, cJSON *out)
{
    if (!daemon->store)
        return;
    json_add_text(out, "store", daemon->store->folder);
    json_add_u64(out, "stored_bytes", sessions_count(daemon).stored_bytes);
    json_add_u64(out, "quota_bytes", daemon->options.quota_bytes);
}

/* Saves it as it should look if this turns out to be the last time. */
static void save_running(struct session *session)
{
    workers_lock(&session->saving);
    session_lock(session);
    uint64_t events =
        session->phase == SESSION_RUNNING ? process_event_count(session->profile->process) : 0;
    struct profile *copy = events > session->saved_events ? profile_copy(session->profile) : NULL;
    session_unlock(session);
    if (copy) {
        copy->process->row.state = STATE_LOST;
        process_warn(copy, true, STORE_LOST_WARNING);
        if (save(session, copy, &(struct error){0}) == 0)
            session->saved_events = events;
    }
    pthread_mutex_unlock(&session->saving);
    profile_destroy(copy);
}

static void save_all_running(struct work *work)
{
    struct daemon *daemon = CONTAINER_OF(work, struct store, saver)->daemon;
    uint64_t start_ns = clock_now_ns();
    struct array running = sessions_select_active(daemon, 0, sessions_is_running, NULL);
    ARRAY_EACH (&running, struct session *, entry)
        save_running(*entry);
    sessions_release(&running);
    keep_within_quota(daemon);
    uint64_t rest_ns = (clock_now_ns() - start_ns) * MAX_SAVING_SHARE;
    atomic_store(&daemon->store->next_save_ns, start_ns + MAX(rest_ns, SAVE_PERIOD_NS));
    atomic_store(&daemon->store->saving, false);
}

static void each_second(struct daemon *daemon)
{
    struct store *store = daemon->store;
    if (store && sessions_count(daemon).running &&
        clock_now_ns() >= atomic_load(&store->next_save_ns) &&
        !atomic_exchange(&store->saving, true))
        workers_submit(daemon->workers, &store->saver);
}

/* An older version did not measure all that a session now has. */
static char *summary_of_intact(cJSON *summary, const char *text)
{
    if (json_get(summary, "stalled_ns"))
        return strdup(text);
    json_add_null(summary, "stalled_ns");
    json_add_null(summary, "sampled_from_ns");
    return cJSON_PrintUnformatted(json_keep_integers(summary));
}

/* What is left of its SESSION object, or one with only the id. The cause becomes a warning. */
static char *summary_of_damaged(const cJSON *intact, uint64_t id, const char *cause)
{
    cJSON *summary =
        intact ? json_keep_integers(cJSON_Duplicate(intact, true)) : cJSON_CreateObject();
    struct profile *blank = intact ? NULL : profile_create();
    if (blank) {
        blank->process->row = (struct process_row){
            .id = id, .state = STATE_LOST, .pid = JSON_UNKNOWN, .time_ns = JSON_UNKNOWN};
        session_describe(blank, summary);
    }
    struct error warning;
    error_format(&warning, 0, "cannot read s%" PRIu64 ": %.900s", id, cause);
    json_add_text(json_get(summary, "warnings"), NULL, warning.message);
    cJSON_DeleteItemFromObject(summary, "complete");
    json_add_flag(summary, "complete", false);
    json_add_flag(summary, "damaged", true);
    char *text = cJSON_PrintUnformatted(summary);
    cJSON_Delete(summary);
    profile_destroy(blank);
    return text;
}

static void list_stored(struct daemon *daemon, uint64_t id)
{
    struct path path = path_of(daemon->store, id);
    struct input input;
    struct error cause = {"its summary is damaged"};
    int rc = input_map(path.text, &cause, &input);
    char *opening = rc == 0 ? stored_summary(input.data, input.size) : NULL;
    rc = rc < 0 ? rc : stored_check(input.data, input.size, &cause);
    input_close(&input);
    /* It may be the newest run, and `report` must not then show an older one in its place. */
    uint64_t flags = PROCESS_IS_ROOT;
    uint64_t state = STATE_LOST;
    uid_t uid = geteuid();
    char *rest = NULL;
    if (opening) {
        uid = (uid_t)strtoul(opening, &rest, 10);
        flags = strtoull(rest, &rest, 10);
        state = strtoull(rest, &rest, 10);
    }
    cJSON *summary = opening ? json_parse(rest) : NULL;
    const char *name = json_text(summary, "name", "");
    struct event process = {.field = {[PROCESS_PID] = json_u64(summary, "pid", 0),
                                      [PROCESS_PPID] = json_u64(summary, "ppid", 0),
                                      [PROCESS_PARENT_KEY] = json_flag(summary, "forked"),
                                      [PROCESS_FLAGS] = flags},
                            .text = name,
                            .text_size = strlen(name)};
    struct session *session = session_create(daemon, &process, uid);
    if (session) {
        session->id = id;
        session->phase = SESSION_FINISHED;
        session->listing.state =
            state && state < STATE_COUNT ? (enum session_state)state : STATE_LOST;
        session->listing.duration_ns = json_u64(summary, "duration_ns", 0);
        session->listing.damaged = rc < 0 || !summary;
        session->listing.summary = session->listing.damaged
                                       ? summary_of_damaged(summary, id, cause.message)
                                       : summary_of_intact(summary, rest + 1);
        sessions_add_stored(session, (input.size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK);
    }
    session_release(session);
    cJSON_Delete(summary);
    free(opening);
}

static void list_folder(struct daemon *daemon)
{
    struct store *store = daemon->store;
    struct dirent **entries = NULL;
    int count = scandir(store->folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        char *rest;
        const char *name = entries[i]->d_name;
        uint64_t id = strtoull(name + 1, &rest, 10);
        struct path leftover;
        snprintf(leftover.text, sizeof leftover.text, "%s%s", store->folder, name);
        if (name[0] == 's' && strcmp(rest, ".session") == 0) {
            list_stored(daemon, id);
            store->last_id = MAX(id, store->last_id);
        } else if (name[0] == 's' && strncmp(rest, ".session.", strlen(".session.")) == 0 &&
                   strstr(rest, ".tmp")) {
            unlink(leftover.text);
        }
        free(entries[i]);
    }
    free((void *)entries);
}

/* A folder that cannot be written is no reason not to profile: sessions then say so. */
static int start(struct daemon *daemon, struct error *error)
{
    if (daemon->options.upstream.size)
        return 0;
    struct store *store = daemon->store = calloc(1, sizeof *store);
    if (!store)
        return error_memory(error);
    store->daemon = daemon;
    store->saver = (struct work){save_all_running, .rank = RANK_JOB};
    daemon->number_session = number_session;
    char counter[PATH_MAX];
    int rc = address_state_path("", error, store->folder);
    rc = rc < 0 ? rc : address_state_path("last-id", error, counter);
    if (rc < 0)
        return rc;
    files_make_folders(counter);
    store->counter_fd = open(counter, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    list_folder(daemon);
    keep_within_quota(daemon);
    return 0;
}

const struct service store_service = {start, .each_second = each_second};
