/* Every cut and every flipped bit of small files: each is read whole, marked or refused. */
#include "decode/profile/memory/allocs.h"
#include "decode/profile/process.h"
#include "decode/query/load.h"
#include "decode/stream/blocks.h"
#include "decode/stream/frames.h"
#include "decode/stream/input.h"
#include "decode/stream/recorder.h"
#include "decode/stream/stored.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { PARENT = 1, CHILD, SUCCESSOR, SESSIONS = 3, MAX_FILE = 8192, MAX_PIECES = 64 };

struct file {
    uint8_t bytes[MAX_FILE];
    size_t size;
};

/* By session; 0 is the main one. */
static const uint64_t allocated_bytes[] = {4000, 30, 200, 4000};
static const uint64_t live_bytes[] = {4000, 30, 210, 4000};

static struct file take_file(int fd)
{
    struct file file;
    ssize_t size = pread(fd, file.bytes, sizeof file.bytes, 0);
    assert_in_range(size, 0, MAX_FILE - 1);
    file.size = (size_t)size;
    close(fd);
    return file;
}

static void record(void *recorder, const struct frame *frame, const void *payload)
{
    recorder_write(recorder, frame, payload);
}

static void write_batch(void *writer, struct packed_batch *batch)
{
    block_writer_put(writer, batch);
}

static void put(struct block_writer *writer, struct event event)
{
    event.time = writer->sequence + 1;
    event.thread = 1;
    event.text = "";
    packed_take((struct packed_sink){write_batch, writer}, &event, 1);
}

static void allocate(struct block_writer *writer, uint64_t size)
{
    put(writer, (struct event){.kind = EVENT_ALLOC, .field = {size << 16, [ALLOC_SIZE] = size}});
}

static void finish(struct block_writer *writer, enum session_state state)
{
    put(writer, (struct event){.kind = EVENT_END, .field = {state}});
    block_writer_flush(writer);
    block_writer_deinit(writer);
}

/* A process forks and then calls exec. Its child outlives the run. */
static struct file make_recording(uint64_t max_bytes)
{
    struct recorder recorder = {.fd = memfd_create("recording", 0), .max_bytes = max_bytes};
    recorder_open(&recorder);
    struct block_writer writers[SESSIONS + 1];
    for (uint32_t id = 1; id <= SESSIONS; id++) {
        writers[id] = (struct block_writer){{record, &recorder}, .stream = id};
        put(&writers[id],
            (struct event){.kind = EVENT_PROCESS,
                           .field = {[PROCESS_KEY] = id,
                                     [PROCESS_PARENT_KEY] = id == CHILD ? PARENT : 0,
                                     [PROCESS_FORK] = id == CHILD,
                                     [PROCESS_FLAGS] = id == CHILD ? 0 : PROCESS_IS_ROOT}});
    }
    allocate(&writers[PARENT], 10);
    block_writer_flush(&writers[PARENT]);
    put(&writers[PARENT], (struct event){.kind = EVENT_FORK, .field = {[FORK_NUMBER] = 1}});
    allocate(&writers[PARENT], 20);
    finish(&writers[PARENT], STATE_REPLACED);
    allocate(&writers[SUCCESSOR], 4000);
    finish(&writers[SUCCESSOR], STATE_EXITED);
    recorder_seal(&recorder);
    allocate(&writers[CHILD], 200);
    finish(&writers[CHILD], STATE_EXITED);
    return take_file(recorder.fd);
}

static struct profile *load(const struct file *file, uint64_t session)
{
    struct input input = {"the file", file->bytes, .size = file->size};
    struct input_request request = INPUT_WHOLE;
    request.session = session;
    struct profile *profile = NULL;
    LIST_EACH (input_formats, format) {
        input.format = format;
        if (format->recognizes(&input))
            return load_profile(&input, &request, &(struct error){0}, &profile) == 0 ? profile
                                                                                     : NULL;
    }
    return NULL;
}

static bool is_complete(const struct profile *profile)
{
    if (profile && profile->process->row.incomplete)
        assert_true(profile->process->warnings.count);
    return profile && !profile->process->row.incomplete;
}

static void check_figures(const struct profile *profile, uint64_t session)
{
    uint64_t bytes = 0;
    ARRAY_EACH (&profile->allocs->sites, const struct site_row, site)
        bytes += site->bytes;
    assert_int_equal(bytes, allocated_bytes[session]);
    assert_int_equal(profile->allocs->totals.live_bytes, live_bytes[session]);
}

/* Returns whether all is complete. What is has the right figures, and then no session is gone. */
static bool check_recording(const struct file *file)
{
    size_t complete = 0;
    size_t missing = 0;
    for (uint64_t session = 0; session <= SESSIONS; session++) {
        struct profile *profile = load(file, session);
        missing += !profile;
        complete += is_complete(profile);
        if (is_complete(profile))
            check_figures(profile, session);
        profile_destroy(profile);
    }
    assert_true(!missing || !complete);
    return complete == SESSIONS + 1;
}

static bool check_stored(const struct file *file)
{
    struct profile *profile = NULL;
    bool is_whole = stored_read(file->bytes, file->size, &(struct error){0}, &profile) == 0;
    assert_int_equal(stored_check(file->bytes, file->size, &(struct error){0}) == 0, is_whole);
    if (is_whole)
        check_figures(profile, CHILD);
    profile_destroy(profile);
    return is_whole;
}

typedef bool checker(const struct file *file);

static void cut_and_flip(struct file file, checker *check)
{
    assert_true(check(&file));
    for (size_t bit = 0; bit < file.size * 8; bit++) {
        file.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(check(&file));
        file.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    while (file.size--)
        assert_false(check(&file));
}

static void append(struct file *to, const struct file *from, const size_t *starts, size_t frame)
{
    memcpy(to->bytes + to->size, from->bytes + starts[frame], starts[frame + 1] - starts[frame]);
    to->size += starts[frame + 1] - starts[frame];
}

/* Drops each frame, and moves or copies it to every other place. */
static void shuffle(struct file file, checker *check)
{
    size_t starts[MAX_PIECES] = {0};
    size_t count = 0;
    for (struct frame_walk walk = {file.bytes, .size = file.size}; frame_walk_next(&walk);)
        starts[++count] = walk.offset;
    for (size_t chosen = 0; chosen < count; chosen++) {
        for (size_t choice = 0; choice <= 2 * (count + 1); choice++) {
            struct file changed = {.size = 0};
            for (size_t frame = 0; frame <= count; frame++) {
                if (frame == choice / 2)
                    append(&changed, &file, starts, chosen);
                if (frame < count && (frame != chosen || choice % 2))
                    append(&changed, &file, starts, frame);
            }
            bool is_whole = check(&changed);
            /* Only the opening of a recording can be spared. */
            assert_false(is_whole && chosen && changed.size < file.size);
        }
    }
}

TEST(a_recording_is_whole_marked_or_refused)
{
    cut_and_flip(make_recording(UINT64_MAX), check_recording);
    shuffle(make_recording(UINT64_MAX), check_recording);
}

TEST(a_recording_that_reached_its_limit_is_marked)
{
    size_t whole = make_recording(UINT64_MAX).size;
    for (size_t limit = 0; limit <= whole; limit++) {
        struct file file = make_recording(limit);
        assert_true(file.size <= limit);
        assert_int_equal(check_recording(&file), limit == whole);
    }
}

TEST(a_stored_session_is_whole_or_refused)
{
    struct file recording = make_recording(UINT64_MAX);
    struct profile *profile = load(&recording, CHILD);
    int fd = memfd_create("stored", 0);
    assert_int_equal(stored_write(fd, "summary", profile), 0);
    profile_destroy(profile);
    struct file file = take_file(fd);
    cut_and_flip(file, check_stored);
    shuffle(file, check_stored);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recording_is_whole_marked_or_refused),
        cmocka_unit_test(a_recording_that_reached_its_limit_is_marked),
        cmocka_unit_test(a_stored_session_is_whole_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
