#include "clients/top/feed.h"

#include "clients/rpc/question.h"
#include "common/io.h"
#include "decode/profile/run/members.h"
#include "decode/query/session.h"
#include "decode/run/load.h"
#include "decode/stream/stored.h"

#include <stdlib.h>

enum { READ_SIZE = 1 << 16 };

/* Later loads happen behind the dashboard. */
static void silence(struct feed *feed)
{
    feed->file.request.progress = NULL;
    if (feed->names)
        feed->names->search->downloads.is_silent = true;
}

static int load(struct feed *feed, struct error *error)
{
    struct profile *profile = NULL;
    int rc = load_target(&feed->file.input, &feed->file.request, error, &profile);
    silence(feed);
    return rc < 0 ? rc : watch_advance(&feed->watch, profile, error);
}

static int read_list(struct feed *feed, struct error *error)
{
    cJSON *list = cJSON_CreateObject();
    int rc = target_list_file(&feed->file, error, list);
    if (rc < 0)
        cJSON_Delete(list);
    else
        feed->list = list;
    return rc;
}

int feed_open(struct feed *feed, const char *target, const char *connect, struct late_names *names,
              struct error *error)
{
    *feed = (struct feed){connect, .client.fd = -1};
    int rc = target_open_file(target, NULL, error, &feed->file);
    feed->is_file = rc > 0;
    feed->names = rc || question_needs_names(connect, names, target) ? names : NULL;
    feed->file.request.namer = late_names_for_input(feed->names);
    if (feed->names)
        feed->names->is_hurried = !feed->is_file;
    /* Read now, so that the key for the run's tree is answered at once. */
    if (rc > 0 && feed->file.request.is_run)
        rc = read_list(feed, error) ?: rc;
    if (rc)
        return rc < 0 ? rc : load(feed, error);
    return client_open(&feed->client, connect, CLIENT_START, error);
}

static void hang_up(struct feed *feed)
{
    client_close(&feed->client);
    array_deinit(&feed->input);
    feed->waiting = false;
    cJSON_Delete(feed->announcement);
    feed->announcement = NULL;
    watch_deinit(&feed->watch);
}

void feed_close(struct feed *feed)
{
    hang_up(feed);
    if (feed->is_file)
        input_close(&feed->file.input);
    cJSON_Delete(feed->subscribed);
    cJSON_Delete(feed->list);
    cJSON_Delete(feed->reply);
}

bool feed_reconnect(struct feed *feed)
{
    if (client_open(&feed->client, feed->connect, CLIENT_NO_START, &(struct error){0}) < 0)
        hang_up(feed);
    return !feed_is_away(feed);
}

static int answer_from_file(struct feed *feed, const char *method, const cJSON *params,
                            struct error *error, cJSON *out)
{
    if (strcmp(method, "ps") == 0) {
        int rc = feed->list ? 0 : read_list(feed, error);
        for (cJSON *member = rc == 0 ? feed->list->child : NULL; member; member = member->next)
            cJSON_AddItemReferenceToObject(out, member->string, member);
        return rc;
    }
    const char *target = json_text(params, "target", NULL);
    if (target && (!feed->watch.now || strcmp(target, session_name(feed->watch.now).text) != 0)) {
        feed->file.request.session = session_parse_id(target);
        feed->file.request.is_run = !feed->file.request.session;
        watch_deinit(&feed->watch);
    }
    int rc = feed->watch.now ? 0 : load(feed, error);
    if (rc == 0)
        watch_answer(&feed->watch, json_get(params, "queries"), out);
    return rc;
}

/* Takes the answer. It goes through text, so that its numbers are of the daemon's kind. */
static void set_own_reply(struct feed *feed, cJSON *answer)
{
    char *text = cJSON_PrintUnformatted(answer);
    cJSON_Delete(feed->reply);
    feed->reply = text ? json_parse(text) : NULL;
    free(text);
    cJSON_Delete(answer);
}

void feed_ask(struct feed *feed, const char *method, const cJSON *params)
{
    if (feed->is_file) {
        struct error error;
        cJSON *answer = cJSON_CreateObject();
        if (answer_from_file(feed, method, params, &error, answer) < 0)
            json_add_text(answer, "error", error.message);
        set_own_reply(feed, answer);
        return;
    }
    if (feed->names && strcmp(method, "subscribe") == 0) {
        cJSON_Delete(feed->subscribed);
        params = feed->subscribed = cJSON_Duplicate(params, true);
        json_add_flag(feed->subscribed, "tables", true);
    }
    client_send(&feed->client, method, params, NULL, 0);
    feed->waiting = true;
}

/* How many bytes of tables follow the message; JSON_UNKNOWN if it has its answers itself. */
static uint64_t tables_size(const cJSON *message)
{
    return json_u64(json_get(message, "params") ?: json_get(message, "result"), "bytes",
                    JSON_UNKNOWN);
}

static int advance(struct feed *feed, size_t size, struct error *error)
{
    struct profile *profile = NULL;
    int rc = stored_read(feed->input.items, size, error, &profile);
    if (rc < 0)
        return rc;
    late_names_apply(feed->names, profile);
    silence(feed);
    /* Ids are valid from one profile to the next only within a session or a merged run. */
    const struct profile *last = feed->watch.now;
    if (last && (strcmp(session_name(last).text, session_name(profile).text) != 0 ||
                 profile_is_merged(last) != profile_is_merged(profile)))
        watch_deinit(&feed->watch);
    return watch_advance(&feed->watch, profile, error);
}

/* The tables of a dropped update count too, since the daemon does not send them twice. */
static void read_tables(struct feed *feed, size_t size)
{
    bool is_update = json_get(feed->announcement, "method");
    cJSON_Delete(feed->announcement);
    feed->announcement = NULL;
    struct error error;
    int rc = size ? advance(feed, size, &error) : 0;
    if (is_update && feed->waiting)
        return;
    feed->waiting = false;
    if (rc == 0 && !feed->watch.now)
        rc = error_set(&error, -EIO, "the daemon has sent no tables");
    if (rc == 0 && !is_update && json_flag(feed->subscribed, "mark"))
        rc = watch_set_mark(&feed->watch, &error);
    cJSON *answer = cJSON_CreateObject();
    if (rc == 0)
        watch_answer(&feed->watch, json_get(feed->subscribed, "queries"), answer);
    else
        json_add_text(answer, "error", error.message);
    set_own_reply(feed, answer);
}

static void read_line(struct feed *feed, const char *line)
{
    cJSON *message = json_parse(line);
    if (feed->names && tables_size(message) != JSON_UNKNOWN) {
        feed->announcement = message;
        return;
    }
    bool is_update = json_get(message, "method");
    if (!is_update || !feed->waiting) {
        cJSON_Delete(feed->reply);
        feed->reply = cJSON_DetachItemFromObject(message, is_update ? "params" : "result");
        feed->waiting = false;
    }
    if (!is_update && !feed->reply) {
        feed->reply = cJSON_CreateObject();
        json_add_text(
            feed->reply, "error",
            json_text(json_get(message, "error"), "message", "the peer is not a Tapline daemon"));
    }
    cJSON_Delete(message);
}

/* Takes a line or tables from the start of the input, and gives their size. False if more is due.
 */
static bool read_next(struct feed *feed, size_t scanned, size_t *size)
{
    struct array *input = &feed->input;
    if (feed->announcement) {
        *size = tables_size(feed->announcement);
        if (*size > input->count)
            return false;
        read_tables(feed, *size);
        return true;
    }
    char *end = memchr(ARRAY_AT(input, char, scanned), '\n', input->count - scanned);
    if (!end)
        return false;
    *end = '\0';
    *size = (size_t)(end - (char *)input->items) + 1;
    read_line(feed, input->items);
    return true;
}

static void receive(struct feed *feed)
{
    struct array *input = &feed->input;
    ssize_t size = array_reserve(input, 1, READ_SIZE)
                       ? recv(feed->client.fd, ARRAY_AT(input, char, input->count), READ_SIZE, 0)
                       : -1;
    if (size <= 0) {
        hang_up(feed);
        return;
    }
    size_t scanned = input->count;
    input->count += (size_t)size;
    for (size_t taken; read_next(feed, scanned, &taken); scanned = 0)
        array_remove(input, 1, 0, taken);
}

cJSON *feed_take(struct feed *feed)
{
    while (feed->client.fd >= 0 && io_readable(feed->client.fd, 0))
        receive(feed);
    cJSON *reply = feed->reply;
    feed->reply = NULL;
    return reply;
}
