/* Where the figures come from: a subscription at the daemon, or a file. Both take the same
 * requests. */
#ifndef CLIENTS_TOP_FEED_H
#define CLIENTS_TOP_FEED_H

#include "clients/rpc/client.h"
#include "clients/rpc/target.h"
#include "clients/symbols/late_names.h"
#include "decode/query/watch/watch.h"

struct feed {
    const char *connect;
    struct client client; /* its descriptor is -1 for a file, and while the daemon is away */
    struct array input;
    bool waiting; /* for a reply; updates until then answer an older request, and are dropped */

    /* With these, the daemon sends tables, and the queries are answered here as for a file. */
    struct late_names *names;
    cJSON *subscribed;   /* the parameters of the latest "subscribe" */
    cJSON *announcement; /* a message whose tables are still arriving */

    bool is_file;
    struct target_file file;
    struct watch watch;
    cJSON *list; /* of the file's sessions, once it has been read */
    cJSON *reply;
};

/* `target` and `names` may be NULL. Close it even if this fails. */
int feed_open(struct feed *feed, const char *target, const char *connect, struct late_names *names,
              struct error *error);
void feed_close(struct feed *feed);

/* Starts no daemon: whoever stopped it meant to. */
bool feed_reconnect(struct feed *feed);
/* Sends "subscribe" or "ps". Not while it is waiting or away. */
void feed_ask(struct feed *feed, const char *method, const cJSON *params);
/* The latest reply or update, to delete; NULL if none has come. A failure has only "error". */
cJSON *feed_take(struct feed *feed);

static inline bool feed_is_away(const struct feed *feed)
{
    return !feed->is_file && feed->client.fd < 0;
}

#endif
