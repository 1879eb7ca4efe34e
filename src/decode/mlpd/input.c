/* A .mlpd file as an input: one session. */
#include "decode/mlpd/mlpd.h"
#include "decode/profile/process.h"

#include <inttypes.h>

enum { ONLY_SESSION = 1, PIECE_SIZE = 8 << 20 };

struct window {
    const struct input_request *request;
    struct event_sink sink;
};

struct loading {
    const struct input_request *request;
    struct profile *profile;
};

static bool is_wanted(const struct input_request *request, const struct event *event)
{
    return kind_table[event->kind].flags & KIND_CONTEXT ||
           (!request->summary_only && event->time >= request->from_ns &&
            event->time <= request->to_ns);
}

static void take_wanted(void *context, const struct event *events, size_t count)
{
    const struct window *window = context;
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && is_wanted(window->request, &events[end]);)
            end++;
        if (end > first)
            window->sink.take(window->sink.context, events + first, end - first);
    }
}

int mlpd_read(const struct input *input, const struct input_request *request,
              struct event_sink sink, mlpd_take_calls *take_calls, struct error *error,
              struct mlpd_facts *facts)
{
    struct window window = {request, sink};
    bool all = !request->summary_only && !request->from_ns && request->to_ns == UINT64_MAX;
    struct mlpd *mlpd =
        mlpd_create(input->name, all ? sink : (struct event_sink){take_wanted, &window});
    int rc = mlpd ? 0 : error_memory(error);
    if (mlpd && all)
        mlpd_divert_calls(mlpd, take_calls);
    for (size_t done = 0; rc == 0 && done < input->size; done += PIECE_SIZE) {
        size_t size = input->size - done < PIECE_SIZE ? input->size - done : PIECE_SIZE;
        rc = mlpd_feed(mlpd, input->data + done, size, error);
        if (request->progress)
            request->progress(request->context, done + size, input->size);
    }
    rc = rc < 0 ? rc : mlpd_finish(mlpd, error);
    if (rc == 0 && facts)
        *facts = *mlpd_facts(mlpd);
    mlpd_destroy(mlpd);
    return rc;
}

static bool recognizes(const struct input *input)
{
    return mlpd_recognizes(input->data, input->size);
}

static int list(const struct input *input, struct error *error, struct array *ids)
{
    (void)input;
    return array_append(ids, sizeof(uint64_t), &(uint64_t){ONLY_SESSION}, 1) ? 0
                                                                             : error_memory(error);
}

/* In batches no longer than those of other sources, which an observer may count on. */
static void apply(void *context, const struct event *events, size_t count)
{
    const struct loading *loading = context;
    const struct input_request *request = loading->request;
    for (size_t size; count; events += size, count -= size) {
        size = request->observe && count > EVENT_BATCH_SIZE ? EVENT_BATCH_SIZE : count;
        if (request->observe)
            request->observe(request->context, loading->profile, events, size);
        profile_apply(loading->profile, events, size);
    }
}

static int load(const struct input *input, const struct input_request *request, struct error *error,
                struct profile **out)
{
    if (request->session > ONLY_SESSION)
        return error_set(error, -ENOENT, "%s has no session s%" PRIu64 "; a .mlpd file holds one",
                         input->name, request->session);
    struct loading loading = {request, profile_create()};
    if (!loading.profile)
        return error_memory(error);
    struct mlpd_facts facts = {0};
    int rc = mlpd_read(input, request, (struct event_sink){apply, &loading}, NULL, error, &facts);
    if (rc < 0) {
        profile_destroy(loading.profile);
        return rc;
    }
    loading.profile->process->row.id = ONLY_SESSION;
    loading.profile->process->row.blocks = facts.buffers;
    *out = loading.profile;
    return 0;
}

const struct input_format mlpd_format = {recognizes, list, load};
REGISTER(input_formats, mlpd_format);
