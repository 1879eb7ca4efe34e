#include "clients/rpc/fetch.h"

#include "clients/rpc/client.h"
#include "clients/rpc/target.h"
#include "decode/run/load.h"
#include "decode/stream/stored.h"

#include <stdlib.h>

static int read_tables(struct client *client, const char *reply, struct error *error,
                       struct profile **out)
{
    cJSON *parsed = json_parse(reply);
    size_t size = json_u64(parsed, "bytes", 0);
    cJSON_Delete(parsed);
    uint8_t *tables = size ? malloc(size) : NULL;
    if (!tables)
        return error_memory(error);
    int rc = fread(tables, 1, size, client->input) == size
                 ? stored_read(tables, size, error, out)
                 : error_set(error, -EIO, "the daemon at %s went away", client->address.text);
    free(tables);
    return rc;
}

int fetch_session(const char *connect, struct late_names *names, const char *target,
                  const cJSON *params, struct error *error, struct profile **out)
{
    cJSON *request = cJSON_CreateObject();
    json_add(request, "target", target ? cJSON_CreateString(target) : NULL);
    json_add(request, "time", cJSON_Duplicate(json_get(params, "time"), true));
    struct client client;
    const char *reply;
    int rc = client_open(&client, connect, CLIENT_START, error);
    rc = rc < 0 ? rc : client_call(&client, "snapshot", request, NULL, 0, error, &reply);
    rc = rc < 0 ? rc : read_tables(&client, reply, error, out);
    client_close(&client);
    cJSON_Delete(request);
    if (rc == 0)
        late_names_apply(names, *out);
    return rc;
}

int fetch_profile(const char *connect, struct late_names *names, const char *target,
                  const cJSON *params, struct error *error, struct profile **out)
{
    struct target_file file;
    int rc = target_open_file(target, params, error, &file);
    if (rc <= 0)
        return rc < 0 ? rc : fetch_session(connect, names, target, params, error, out);
    file.request.namer = late_names_for_input(names);
    rc = load_target(&file.input, &file.request, error, out);
    input_close(&file.input);
    return rc;
}
