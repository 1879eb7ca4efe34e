#include "clients/top/feed.h"

#include "common/io.h"
#include "decode/query/session.h"
#include "decode/run/load.h"

#include <stdlib.h>

enum { READ_SIZE = 1 << 16 };

static int load(struct feed *feed, struct error *error)
{
    struct profile *profile = NULL;
    int rc = load_target(&feed->file.input, &feed->file.request, error, &profile);
    /* Later loads happen behind the dashboard. */
    feed->file.request.progress = NULL;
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

int feed_open(struct feed *feed, const char *target, const char *connect, struct error *error)
{
    *feed = (struct feed){connect, .client.fd = -1};
    int rc = target_open_file(target, NULL, error, &feed->file);
    feed->is_file = rc > 0;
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
}

void feed_close(struct feed *feed)
{
    hang_up(feed);
    if (feed->is_file)
        input_close(&feed->file.input);
    watch_deinit(&feed->watch);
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

void feed_ask(struct feed *feed, const char *method, const cJSON *params)
{
    if (feed->is_file) {
        struct error error;
        cJSON *answer = cJSON_CreateObject();
        if (answer_from_file(feed, method, params, &error, answer) < 0)
            json_add_text(answer, "error", error.message);
        /* Through text, so that its numbers are of the kind that the daemon's are. */
        char *text = cJSON_PrintUnformatted(answer);
        cJSON_Delete(feed->reply);
        feed->reply = text ? json_parse(text) : NULL;
        free(text);
        cJSON_Delete(answer);
        return;
    }
    client_send(&feed->client, method, params, NULL, 0);
    feed->waiting = true;
}

static void read_line(struct feed *feed, const char *line)
{
    cJSON *message = json_parse(line);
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
    for (char *end; (end = memchr(ARRAY_AT(input, char, scanned), '\n', input->count - scanned));
         scanned = 0) {
        *end = '\0';
        read_line(feed, input->items);
        array_remove(input, 1, 0, (size_t)(end - (char *)input->items) + 1);
    }
}

cJSON *feed_take(struct feed *feed)
{
    while (feed->client.fd >= 0 && io_readable(feed->client.fd, 0))
        receive(feed);
    cJSON *reply = feed->reply;
    feed->reply = NULL;
    return reply;
}
