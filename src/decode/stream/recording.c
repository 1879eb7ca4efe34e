/* Reads .tap recordings: the blocks of all sessions of a run, interleaved. */
#include "common/hash.h"
#include "decode/profile/process.h"
#include "decode/stream/blocks.h"
#include "decode/stream/frames.h"
#include "decode/stream/input.h"
#include "decode/stream/recorder.h"
#include "decode/stream/replay.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_ANCESTORS = 256, MAX_NESTED_FORKS = 16 };

struct stream {
    uint64_t id;
    size_t offset, end; /* of its first frame, and of what follows its last */
    bool is_visited;
    uint64_t process[EVENT_MAX_FIELDS];
};

/* What the frames' headers tell of the whole file. */
struct contents {
    struct array streams;
    struct seal seal;
    bool has_opening; /* files of 0.1.0 have neither an opening nor a seal */
    bool is_sealed;
    bool is_damaged; /* in a way that may have taken a whole session */
    bool is_stored_session;
};

static bool recognizes(const struct input *input)
{
    /* A recording whose first block is damaged is still one. */
    size_t reach = MIN(input->size, FRAME_MAX_PAYLOAD);
    struct frame_walk walk = {.data = input->data, .size = reach};
    struct frame frame;
    return frame_get_header(input->data, input->size, &frame) != FRAME_FOREIGN ||
           frame_walk_next(&walk);
}

static void note_process(void *context, struct packed_batch *batch)
{
    struct stream *stream = context;
    if (batch->other_count && batch->others->kind == EVENT_PROCESS)
        memcpy(stream->process, batch->others->field, sizeof stream->process);
}

static int by_id(const void *a, const void *b)
{
    return COMPARE(((const struct stream *)a)->id, ((const struct stream *)b)->id);
}

static void check_frame(struct contents *contents, const struct frame *frame)
{
    contents->is_stored_session |= frame->kind == FRAME_SUMMARY;
    if (frame_holds_events(frame)) {
        seal_add(&contents->seal, frame);
        contents->is_sealed = false;
    } else if (frame->kind == FRAME_OPENING) {
        contents->is_damaged |= contents->has_opening && !contents->is_sealed;
        contents->has_opening = true;
        contents->is_sealed = false;
        contents->seal = (struct seal){0};
    } else if (frame->kind == FRAME_SEAL) {
        contents->is_damaged |= frame->position != contents->seal.blocks ||
                                frame->first_time != contents->seal.checksum;
        contents->is_sealed = true;
    }
}

static int read_contents(const struct input *input, struct error *error, struct contents *contents)
{
    struct frame_walk walk = {.data = input->data, .size = input->size};
    struct array *streams = &contents->streams;
    struct block_reader reader = {0};
    struct map seen = {0};
    bool fits = true;
    while (fits && frame_walk_next(&walk)) {
        check_frame(contents, &walk.frame);
        if (!frame_holds_events(&walk.frame))
            continue;
        struct stream *known =
            TABLE_ROW(streams, struct stream, map_get(&seen, walk.frame.stream) - 1);
        if (known) {
            known->end = walk.offset;
            continue;
        }
        struct stream stream = {.id = walk.frame.stream,
                                .end = walk.offset,
                                .offset = (size_t)(walk.payload - input->data) - FRAME_HEADER_SIZE};
        /* Without its first block, nothing tells whether this is the file's main session. */
        contents->is_damaged |= walk.frame.kind != FRAME_CONTEXT || walk.frame.position ||
                                !block_read(&reader, &walk.frame, walk.payload,
                                            (struct packed_sink){note_process, &stream});
        fits = map_put(&seen, stream.id, streams->count + 1) &&
               array_append(streams, sizeof stream, &stream, 1);
    }
    contents->is_damaged |= walk.skipped;
    block_reader_deinit(&reader);
    map_deinit(&seen);
    if (!fits || reader.ran_short)
        return error_memory(error);
    if (streams->count) {
        qsort(streams->items, streams->count, sizeof(struct stream), by_id);
        return 0;
    }
    if (walk.other_version)
        return error_set(error, -EIO, "%s was written by a newer Tapline; upgrade", input->name);
    if (contents->is_stored_session)
        return error_set(error, -EIO,
                         "%s is a stored session; name it by its id, as 'tapline ps' does",
                         input->name);
    return error_set(error, -EIO, "%s is cut or damaged, and has no intact block", input->name);
}

static int list(const struct input *input, struct error *error, struct array *ids)
{
    struct contents contents = {0};
    int rc = read_contents(input, error, &contents);
    ARRAY_EACH (&contents.streams, struct stream, stream) {
        if (!array_append(ids, sizeof stream->id, &stream->id, 1))
            rc = error_memory(error);
    }
    array_deinit(&contents.streams);
    return rc;
}

static const struct stream *parent_of(const struct array *streams, const struct stream *child)
{
    uint64_t key = child->process[PROCESS_PARENT_KEY];
    ARRAY_EACH (streams, const struct stream, stream) {
        if (key && stream->process[PROCESS_KEY] == key && child->process[PROCESS_FORK])
            return stream;
    }
    return NULL;
}

/* The profile that a forked session starts from: its ancestors', each replayed up to its fork. */
static struct profile *inherit(const struct input *input, const struct array *streams,
                               const struct stream *stream, const struct input_request *request)
{
    const struct stream *line[MAX_ANCESTORS] = {stream};
    size_t depth = 0;
    bool wanted = !request->from_ns;
    while (wanted && depth + 1 < MAX_ANCESTORS &&
           (line[depth + 1] = parent_of(streams, line[depth])))
        depth++;

    bool whole = !wanted || !line[depth]->process[PROCESS_PARENT_KEY];
    struct profile *profile = profile_create();
    for (; profile && depth; depth--) {
        struct replay replay = {request, profile,
                                .until_fork = line[depth - 1]->process[PROCESS_FORK]};
        replay_stream(&replay, input, line[depth]->id, line[depth]->offset, line[depth]->end);
        whole &= !replay.lost_blocks && replay.forked;
        profile = profile_fork(replay.profile);
        profile_destroy(replay.profile);
    }
    if (profile && !whole)
        process_warn(profile, true,
                     "the recording lacks some of the blocks that this process inherited");
    return profile;
}

static const struct stream *choose(const struct array *streams, uint64_t id)
{
    const struct stream *chosen = id ? NULL : streams->items;
    ARRAY_EACH (streams, const struct stream, stream) {
        if (id ? stream->id == id : stream->process[PROCESS_FLAGS] & PROCESS_IS_ROOT)
            chosen = stream;
    }
    return chosen;
}

static void describe_damage(const struct contents *contents, const struct replay *replay)
{
    static const char causes[] =
        "it was cut, reached --max-size, could not be written, or is still being written";
    struct profile *profile = replay->profile;
    struct process_row *row = &profile->process->row;
    bool lacks_seal = contents->has_opening && !contents->is_sealed;
    if (replay->lost_blocks)
        process_warn(profile, true,
                     "the recording is damaged: %" PRIu64
                     " of this session's blocks could not be read",
                     replay->lost_blocks);
    if (row->state == STATE_RUNNING) {
        row->state = STATE_LOST;
        process_warn(profile, true, "the recording ends before the process does: %s", causes);
    } else if (lacks_seal) {
        process_warn(profile, true, "the recording ends early, so sessions may be missing: %s",
                     causes);
    } else if (!contents->has_opening && row->state == STATE_EXITED && replay->stacks_unused) {
        /* 0.1.0 wrote END before the last block of events. */
        process_warn(profile, true, "the recording lacks this session's last block: %s", causes);
    }
    if (contents->is_damaged && !lacks_seal)
        process_warn(profile, true,
                     "the recording is cut or damaged, so events and sessions may be missing");
}

static void replay_whole(const struct input *input, const struct contents *contents,
                         const struct stream *stream, const struct input_request *request,
                         struct profile *profile)
{
    struct replay replay = {.request = request, .profile = profile};
    profile->process->row.id = stream->id;
    replay_stream(&replay, input, stream->id, stream->offset, stream->end);
    describe_damage(contents, &replay);
}

static int load(const struct input *input, const struct input_request *request, struct error *error,
                struct profile **out)
{
    struct contents contents = {0};
    int rc = read_contents(input, error, &contents);
    const struct stream *stream = rc < 0 ? NULL : choose(&contents.streams, request->session);
    bool is_whole = !contents.is_damaged && (contents.is_sealed || !contents.has_opening);
    if (rc == 0 && !stream)
        rc = error_set(error, -ENOENT, "%s %s no session s%" PRIu64 "; 'tapline ps %s' lists them",
                       input->name, is_whole ? "has" : "is cut or damaged, and has",
                       request->session, input->name);
    if (rc == 0 && !(*out = inherit(input, &contents.streams, stream, request)))
        rc = error_memory(error);
    if (rc == 0)
        replay_whole(input, &contents, stream, request, *out);
    array_deinit(&contents.streams);
    return rc;
}

/* Visits each child as its parent's replay reaches the fork, so that no stream is read twice. */
struct tour {
    const struct input *input;
    const struct input_request *request;
    struct contents contents;
    struct map children; /* by fork_key */
    input_visitor *visit;
    void *context;
    bool ran_short;
};

struct ancestor {
    struct tour *tour;
    const struct stream *stream;
    struct profile *profile;
    size_t depth;
};

static uint64_t fork_key(uint64_t parent_key, uint64_t number)
{
    return hash_bytes(&number, sizeof number, parent_key);
}

static void visit_child(void *context, const struct event *event, size_t count);

static void visit_stream(struct tour *tour, struct stream *stream, struct profile *profile,
                         size_t depth)
{
    stream->is_visited = true;
    tour->ran_short |= !profile;
    if (!profile)
        return;
    /* The workers are busy with the parent. */
    struct input_request request = *tour->request;
    request.workers = depth ? NULL : request.workers;
    request.progress = NULL;
    struct ancestor ancestor = {tour, stream, profile, depth};
    profile->watcher = (struct event_sink){visit_child, &ancestor};
    replay_whole(tour->input, &tour->contents, stream, &request, profile);
    profile->watcher = (struct event_sink){0};
    profile_settle(profile);
    tour->visit(tour->context, profile);
    profile_destroy(profile);
}

static void visit_child(void *context, const struct event *event, size_t count)
{
    (void)count;
    const struct ancestor *parent = context;
    if (event->kind != EVENT_FORK || parent->depth == MAX_NESTED_FORKS)
        return;
    struct stream *child = (struct stream *)map_get(
        &parent->tour->children,
        fork_key(parent->stream->process[PROCESS_KEY], event->field[FORK_NUMBER]));
    if (child && !child->is_visited)
        visit_stream(parent->tour, child, profile_fork(parent->profile), parent->depth + 1);
}

static int each(const struct input *input, const struct input_request *request, struct error *error,
                input_visitor *visit, void *context)
{
    struct tour tour = {input, request, .visit = visit, .context = context};
    const struct array *streams = &tour.contents.streams;
    int rc = read_contents(input, error, &tour.contents);
    ARRAY_EACH (streams, const struct stream, stream) {
        const uint64_t *process = stream->process;
        if (process[PROCESS_PARENT_KEY])
            tour.ran_short |= !map_put(&tour.children,
                                       fork_key(process[PROCESS_PARENT_KEY], process[PROCESS_FORK]),
                                       (uintptr_t)stream);
    }
    ARRAY_EACH (streams, struct stream, stream) {
        if (rc == 0 && !stream->is_visited)
            visit_stream(&tour, stream, inherit(input, streams, stream, request), 0);
        if (request->progress)
            request->progress(request->context, stream->offset, input->size);
    }
    if (request->progress)
        request->progress(request->context, input->size, input->size);
    map_deinit(&tour.children);
    array_deinit(&tour.contents.streams);
    return rc == 0 && tour.ran_short ? error_memory(error) : rc;
}

const struct input_format recording_format = {recognizes, list, load, each};
