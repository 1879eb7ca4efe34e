#include "daemon/sources/collector.h"

#include "common/clock.h"
#include "daemon/sessions/runs.h"
#include "daemon/sessions/sessions.h"
#include "daemon/sessions/totals.h"
#include "daemon/sources/ending.h"
#include "daemon/sources/presence.h"
#include "daemon/sources/upstream.h"
#include "daemon/sources/wire.h"
#include "daemon/symbols/hook_plans.h"
#include "daemon/symbols/jit_naming.h"
#include "daemon/symbols/naming.h"
#include "decode/profile/process.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define FLUSH_PERIOD_NS (500 * NS_PER_MS)

/* How often events that fill no block are fetched. A session that stays quiet is visited less. */
#define PERIOD_NS (50 * NS_PER_MS)
#define MAX_QUIET_PERIOD_NS (400 * NS_PER_MS)
/* Without its socket, an agent waits for us to take each block from the shared memory. */
#define SOCKETLESS_IDLE_NS (10 * NS_PER_MS)
#define SOCKETLESS_BUSY_NS NS_PER_MS
/* For this long after such a block, a thread stays to be woken for the next. */
#define HANDOVER_NS (100 * NS_PER_MS)

#define SHORT_ABSENCE_NS (2 * PERIOD_NS)
#define LONG_ABSENCE_NS NS_PER_S

/* A period is never more than this part of the quiet time before it. */
enum { QUIET_RATIO = 10 };

void collector_inject(struct collector *collector, struct event event)
{
    merger_inject(collector->lanes.merger, event);
}

/* `lost` was read at `read_ns`, before the cut. A loss during the cut is the next one's. */
static void note_losses(struct collector *collector, uint64_t lost, uint64_t read_ns)
{
    struct session *session = collector->session;
    const struct shared_control *control = collector->lanes.control;
    if (lost != collector->lost_events)
        collector_inject(collector, (struct event){.kind = EVENT_GAP,
                                                   .field = {collector->whole_until_ns,
                                                             lost - collector->lost_events}});
    collector->lost_events = lost;
    collector->whole_until_ns = read_ns;
    session_check_run(session);

    if (atomic_load(&control->missed_events) && !collector->told_missed) {
        collector->told_missed = true;
        session_warn(session, true,
                     "some events were missed: the agent was out of memory, or a signal "
                     "handler allocated in the middle of another allocation");
    }
    if (atomic_load(&control->lacked_memory) && !collector->told_memory) {
        collector->told_memory = true;
        session_warn(session, true,
                     "some threads or stacks may be missing: the agent left the remaining memory "
                     "to the program; raise RLIMIT_AS, RLIMIT_DATA or vm.max_map_count");
    }
    if (atomic_load(&control->missed_children) && !collector->told_children) {
        collector->told_children = true;
        const char *cause = "had no descriptors or memory left, or could not reach the daemon";
        session_warn(session, false, "a forked child was not profiled: it %s", cause);
        unprofiled_note(session->run, session->listing.name, cause, true);
    }
    if (collector->lanes.damaged && !collector->told_damaged) {
        collector->told_damaged = true;
        session_warn(
            session, true,
            collector->lanes.lacked_memory
                ? "the daemon ran out of memory, so some events may be missing"
                : "some events were damaged; the program may have written over the agent's memory");
    }
    collector->lanes.damaged = false;
}

static void note_stalls(struct collector *collector, uint64_t thinned_bytes)
{
    const struct shared_control *control = collector->lanes.control;
    uint64_t stalled_ns = atomic_load(&control->stalled_ns);
    bool has_dropped = atomic_load(&control->dropped_for_share);
    if (stalled_ns > collector->stalled_ns || has_dropped != collector->told_dropped) {
        uint64_t more_ns = stalled_ns - MIN(stalled_ns, collector->stalled_ns);
        collector_inject(collector,
                         (struct event){.kind = EVENT_STALLED, .field = {more_ns, has_dropped}});
        collector->stalled_ns += more_ns;
        collector->told_dropped = has_dropped;
    }
    if (thinned_bytes > collector->thinned_bytes) {
        uint64_t from_ns = atomic_load(&control->thinned_from_ns);
        collector_inject(collector,
                         (struct event){.kind = EVENT_THINNED, .field = {from_ns, thinned_bytes}});
        collector_inject(collector, (struct event){.kind = EVENT_PICK, .field = {thinned_bytes}});
        collector->thinned_bytes = thinned_bytes;
    }
}

static struct event describe_exit(const struct collector *collector)
{
    const struct session *session = collector->session;
    int status = ending_wait_status(collector->pidfd, collector->pid);
    uint32_t exit_code = atomic_load(&collector->lanes.control->exit_code);
    if (status < 0 && session->run && session_is_root(session))
        status = run_wait_status(session->run);
    if (status < 0 && exit_code)
        status = W_EXITCODE((int)(exit_code - 1) & 0xff, 0);

    /* The agent sees neither an exec that bypasses libc, nor the exit of what that runs. */
    if (status >= 0 && WIFEXITED(status) && !exit_code && run_options(session->run)->is_gated)
        unprofiled_note(
            session->run, session->listing.name,
            "exited without libc, as Go does, so what it may have run that way is unknown", false);

    struct event end = {.kind = EVENT_END, .field = {STATE_KILLED}};
    if (status >= 0 && WIFSIGNALED(status)) {
        end.field[END_SIGNAL] = (uint64_t)WTERMSIG(status) + 1;
    } else if (status >= 0) {
        end.field[END_STATE] = STATE_EXITED;
        end.field[END_EXIT_CODE] = (uint64_t)WEXITSTATUS(status) + 1;
    }
    return end;
}

/* Only the process can read its peak RSS as it exits or calls exec, and --max-rss depends on it. */
static void check_last_rss(const struct collector *collector, bool was_replaced)
{
    const struct session *session = collector->session;
    const struct shared_control *control = collector->lanes.control;
    uint64_t peak = atomic_load(&control->ending_peak_rss);
    bool has_told = atomic_load(was_replaced ? &control->execs_pending : &control->exit_code);
    bool has_reading = has_told && peak && session->profile->process->row.peak_rss_bytes >= peak;
    if (run_options(session->run)->max_rss_bytes && (was_replaced || has_told) && !has_reading)
        unprofiled_note(session->run, session->listing.name,
                        "ended without a last reading of its RSS", false);
}

/* A daemon that was held up sees the end long after it came. */
static void date_the_end(struct collector *collector, bool was_replaced)
{
    const struct shared_control *control = collector->lanes.control;
    uint64_t absence_ns =
        collector->lanes.cut_ns - collector->lanes.start_ns - collector->whole_until_ns;
    if (absence_ns < SHORT_ABSENCE_NS)
        return;
    uint64_t ending_ns = atomic_load(&control->ending_ns);
    if (ending_ns && (was_replaced || atomic_load(&control->exit_code)))
        merger_date_back(collector->lanes.merger, ending_ns);
    else if (absence_ns >= LONG_ABSENCE_NS &&
             !(collector->session->process[PROCESS_FLAGS] & PROCESS_IS_PATIENT))
        session_warn(collector->session, false,
                     "the daemon was held up, so the process may have ended up to %.1f s earlier",
                     (double)absence_ns / NS_PER_S);
}

static void note_ending(struct collector *collector, bool was_replaced)
{
    const struct shared_control *control = collector->lanes.control;
    uint64_t ending_ns = atomic_load(&control->ending_ns);
    if (ending_ns && (was_replaced || atomic_load(&control->exit_code)))
        collector_inject(collector, (struct event){.kind = EVENT_ENDING, .field = {ending_ns}});
}

static void put_end(struct collector *collector, struct event end)
{
    if (collector->over)
        return;
    atomic_store(&collector->lanes.control->presence, PRESENCE_FINAL);
    collector_inject(collector, end);
    collector->over = true;
    session_wake(collector->session);
}

void collector_cut(struct collector *collector, bool asked)
{
    struct session *session = collector->session;
    struct lanes *lanes = &collector->lanes;
    if (collector->over)
        return;
    /* Seen before the cut, so that the cut is known to be the last. */
    bool dead = io_readable(collector->pidfd, 0);
    bool replaced = collector->replaced ||
                    ((dead || lanes->socket < 0) && atomic_load(&lanes->control->execs_pending));
    bool has_left = atomic_load(&lanes->control->has_left);
    /* Before the cut too, or a child that was forked while all was exact could seem sampled. */
    uint64_t thinned_bytes = atomic_load(&lanes->control->thinned_bytes);
    uint64_t read_ns = clock_now_ns() - lanes->start_ns;
    uint64_t lost = atomic_load(&lanes->control->lost_events);
    lanes_cut(lanes);
    if (dead || replaced) {
        date_the_end(collector, replaced);
        note_ending(collector, replaced);
        check_last_rss(collector, replaced);
    }
    note_losses(collector, lost, read_ns);
    note_stalls(collector, thinned_bytes);
    if (!session->writer.sink.take)
        session->profile->process->row.blocks = lanes->block_count;
    LIST_EACH_INDEXED (session->daemon->features, feature) {
        if (feature->tick)
            feature->tick(session, session->features[feature_index], asked);
    }
    if (has_left)
        put_end(collector, (struct event){.kind = EVENT_END, .field = {STATE_DETACHED}});
    else if (replaced)
        put_end(collector, (struct event){.kind = EVENT_END, .field = {STATE_REPLACED}});
    else if (dead)
        put_end(collector, describe_exit(collector));
    if (clock_now_ns() - session->flushed_ns >= FLUSH_PERIOD_NS)
        session_flush(session);
}

void collector_end(struct collector *collector, enum session_state state)
{
    collector_cut(collector, true);
    put_end(collector, (struct event){.kind = EVENT_END, .field = {state}});
}

static void stop_reading(struct collector *collector)
{
    /* The agent looks for the next daemon or goes quiet, rather than wait for a reader. */
    if (!collector->over && !shared_mark_gone(collector->lanes.control))
        atomic_store(&collector->lanes.control->mode, 0);
    lanes_hang_up(&collector->lanes);
    session_end(collector->session);
}

static void catch_up(struct session *session)
{
    struct lanes *lanes = &session->collector->lanes;
    atomic_store(&lanes->control->asked_ns, clock_now_ns() - lanes->start_ns);
    collector_cut(session->collector, true);
    if (session->collector->over)
        stop_reading(session->collector);
}

static void obey(struct collector *collector, const struct event *command)
{
    struct shared_control *control = collector->lanes.control;
    uint32_t on = (uint32_t)command->field[ENABLED_ON] & CLASS_ALL;
    uint32_t off = (uint32_t)command->field[ENABLED_OFF] & CLASS_ALL;
    if (command->kind != EVENT_ENABLED) {
        collector_inject(collector, *command);
    } else if (on) {
        /* The merger drops the events of a class that is off, so it has to know first. */
        collector_inject(collector, *command);
        shared_switch_classes(control, on, 0);
    } else {
        shared_switch_classes(control, 0, off);
        lanes_cut(&collector->lanes);
        collector_inject(collector, *command);
    }
}

static int command(struct session *session, const struct event *command, struct error *error)
{
    (void)error;
    if (session->phase == SESSION_RUNNING)
        catch_up(session);
    bool running = session->phase == SESSION_RUNNING;
    if (running && command) {
        obey(session->collector, command);
        /* A quiet session may need a shorter period now. */
        session_wake(session);
    }
    return running ? 0 : -ESRCH;
}

static void inject(struct session *session, struct event event)
{
    collector_inject(session->collector, event);
}

static const struct session_source collector_source = {
    .catch_up = catch_up, .command = command, .inject = inject};

static void destroy(struct collector *collector)
{
    if (collector->reactor)
        reactor_end(collector->reactor);
    presence_release(collector->presence);
    lanes_deinit(&collector->lanes);
    io_close(&collector->socket);
    io_close(&collector->pidfd);
    session_release(collector->session);
    free(collector);
}

static bool is_earlier_image(const struct session *session, const void *argument)
{
    const struct session *later = argument;
    return sessions_is_running(session, NULL) && session->id < later->id &&
           session->uid == later->uid &&
           session->process[PROCESS_PID] == later->process[PROCESS_PID];
}

/* A program that calls exec without libc has not told us. One that is dead had the pid before. */
static void end_earlier_images(struct session *session)
{
    struct array earlier = sessions_select_active(session->daemon, 0, is_earlier_image, session);
    ARRAY_EACH (&earlier, struct session *, entry) {
        session_lock(*entry);
        struct collector *collector = (*entry)->collector;
        if (collector && !io_readable(collector->pidfd, 0))
            collector->replaced = true;
        session_wake(*entry);
        session_unlock(*entry);
    }
    sessions_release(&earlier);
}

/* As session_begin. */
static bool begin(struct collector *collector)
{
    struct session *session = collector->session;
    session->daemon->starting_sessions--;
    end_earlier_images(session);
    if (!session_begin(session))
        return false;
    session->recorded.heartbeat = &collector->lanes.control->heartbeat;
    uint64_t wall_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - collector->lanes.start_ns);
    collector_inject(collector, collector->process);
    collector_inject(collector,
                     (struct event){.kind = EVENT_STARTED, .field = {wall_ns / NS_PER_MS}});
    if (session->run_id)
        collector_inject(collector,
                         (struct event){.kind = EVENT_RUN, .field = {session->run_id, wall_ns}});
    if (session->process[PROCESS_FLAGS] & PROCESS_RESUMED)
        collector_inject(collector, (struct event){.kind = EVENT_GAP});
    if (session->upstream)
        upstream_start(session->upstream);
    collector->has_begun = true;
    return true;
}

/* Whether something besides the program's events depends on how often we look. */
static bool needs_steady_period(const struct collector *collector)
{
    const struct run_options *options = run_options(collector->session->run);
    return atomic_load(&collector->lanes.control->mode) & (CLASS_CPU | MODE_COUNTER) ||
           options->heapshot_period_ns || options->heapshot_rss_bytes ||
           collector->session->upstream;
}

static uint64_t next_cut_ns(struct collector *collector)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t latest_ns = collector->session->profile->process->row.time_ns;
    bool is_busy = latest_ns != collector->latest_event_ns || !collector->quiet_since_ns;
    collector->latest_event_ns = latest_ns;
    collector->quiet_since_ns = is_busy ? now_ns : collector->quiet_since_ns;
    if (collector->lanes.socket < 0)
        return now_ns + (is_busy ? SOCKETLESS_BUSY_NS : SOCKETLESS_IDLE_NS);
    uint64_t period_ns = PERIOD_NS;
    while (period_ns < MAX_QUIET_PERIOD_NS && !needs_steady_period(collector) &&
           2 * period_ns * QUIET_RATIO <= now_ns - collector->quiet_since_ns)
        period_ns *= 2;
    /* Quiet sessions fall due together, so the daemon wakes once for all of them. */
    return now_ns + period_ns - (period_ns > PERIOD_NS ? now_ns % period_ns : 0);
}

/* Once the agent has said which classes it began with. Returns whether it has. */
static bool follow_run(struct collector *collector)
{
    struct session *session = collector->session;
    if (!session->profile->process->kinds[EVENT_ENABLED].count)
        return false;
    struct switched switched = totals_switched(session);
    uint32_t mode = atomic_load(&collector->lanes.control->mode);
    struct event commands[] = {
        {.kind = EVENT_ENABLED, .field = {[ENABLED_ON] = switched.on & ~mode}},
        {.kind = EVENT_ENABLED, .field = {[ENABLED_OFF] = switched.off & mode}}};
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (commands[i].field[ENABLED_ON] | commands[i].field[ENABLED_OFF])
            session_obey(session, &commands[i], &(struct error){0});
    }
    return true;
}

/* Makes one cut. */
static void collect(struct collector *collector, struct interest *next)
{
    bool had_socket = collector->lanes.socket >= 0;
    /* Seen before the cut, which then holds all that the program did before the stop. */
    bool is_last = atomic_load(&collector->session->daemon->stopping) || collector->is_dismissed;
    collector_cut(collector, is_last);
    if (collector->over || is_last) {
        stop_reading(collector);
        return;
    }
    /* The socket closes at an exec, which the next cut then sees. */
    bool has_hung_up = had_socket && collector->lanes.socket < 0;
    *next = (struct interest){{collector->lanes.socket, collector->pidfd},
                              has_hung_up ? 0 : next_cut_ns(collector)};
    if (collector->lanes.socket >= 0 && io_readable(collector->lanes.socket, 0))
        next->deadline_ns = 0;
}

/* Lets the lock go. The loop cannot watch a futex, so this one wait is the session's own. */
static void await_offer(struct collector *collector, struct interest *next)
{
    uint32_t served = collector->lanes.offers;
    session_unlock(collector->session);
    workers_begin_wait();
    handover_await(&collector->lanes.control->handover.offers, served, SOCKETLESS_IDLE_NS);
    workers_end_wait();
    next->deadline_ns = 0;
}

static void react(void *context, struct interest *next)
{
    struct collector *collector = context;
    struct session *session = collector->session;
    if (collector->has_begun) {
        session_lock(session);
    } else if (!begin(collector)) {
        destroy(collector);
        return;
    }
    if (session->phase == SESSION_RUNNING)
        collect(collector, next);
    if (session->phase == SESSION_RUNNING && !collector->follows_run)
        collector->follows_run = follow_run(collector);
    if (session->phase == SESSION_RUNNING && collector->lanes.offered_ns &&
        clock_now_ns() - collector->lanes.offered_ns < HANDOVER_NS) {
        await_offer(collector, next);
        return;
    }
    /* Thousands of short sessions may end while a file is in use, and need no thread each. */
    if (session->phase == SESSION_RUNNING || session_is_busy(session) ||
        session_is_being_written(session)) {
        session_unlock(session);
        return;
    }
    session_finish(session);
    destroy(collector);
}

static void take_file(void *session, const struct frame *frame, int fd)
{
    if (frame->kind == FRAME_FILE && fd >= 0 && frame->position == JIT_FOLDER_KEY)
        jit_naming_add_folder(session, fd);
    else if (frame->kind == FRAME_FILE && fd >= 0)
        naming_add_file(session, frame->position, fd);
    else if (frame->kind == FRAME_PLAN && fd >= 0)
        hook_plans_answer(session, fd);
    else
        io_close(&fd);
}

/* The kernel's word on who is speaking counts, not the agent's. */
static void correct(struct daemon *daemon, struct event *process, const struct run *run,
                    pid_t sender)
{
    uint64_t *field = process->field;
    bool same_namespace = !sender || field[PROCESS_PID] == (uint64_t)sender;
    field[PROCESS_PID] = sender ? (uint64_t)sender : field[PROCESS_PID];
    field[PROCESS_PPID] = same_namespace ? field[PROCESS_PPID] : 0;
    /* A run of an earlier daemon keeps its key. One that is yet to be judged takes no others. */
    if (run || runs_await_outcome(daemon, field[PROCESS_RUN]))
        field[PROCESS_RUN] = run ? run->options.key : 0;
    if (run && field[PROCESS_PID] == (uint64_t)run->options.pid)
        field[PROCESS_FLAGS] |= PROCESS_IS_ROOT;
}

static int admit(struct collector *collector, struct run *run, const uint64_t *as_sent,
                 struct io_extras *extras, struct error *error)
{
    struct session *session = collector->session;
    session->run = run_retain(run);
    session->source = &collector_source;
    session->collector = collector;
    collector->pid = extras->sender.pid;
    collector->socket = extras->fds[0];
    collector->pidfd = extras->fds[2];
    collector->lanes.take_other = take_file;
    collector->lanes.context = session;
    bool usable = lanes_init(&collector->lanes, extras->fds[0], extras->fds[1],
                             session->daemon->workers, session_sink(session));
    extras->fds[0] = extras->fds[2] = -1;
    session->reactor = collector->reactor =
        reactor_create(session->daemon, RANK_SESSION, react, collector);
    if (!collector->reactor)
        return error_memory(error);
    int rc = usable ? sessions_add(session, &collector->process, error)
                    : error_set(error, -EPROTO, "its shared memory cannot be mapped");
    if (rc < 0)
        return rc;
    /* The next daemon would not know when the time is up. */
    if (run_options(run)->duration_ns)
        atomic_store(&collector->lanes.control->presence, PRESENCE_FINAL);
    collector->presence = presence_claim(extras->fds[1]);
    run_note_progress(run);
    unprofiled_note_hello(run, as_sent, collector->lanes.control->start_ns);
    session->daemon->starting_sessions++;
    reactor_wake(collector->reactor);
    return 0;
}

void collector_admit(struct daemon *daemon, struct run *run, const uint8_t *message, size_t size,
                     struct io_extras *extras)
{
    struct frame frame;
    struct event process = {0};
    enum frame_status status = frame_get_header(message, size, &frame);
    const uint8_t *payload = message + FRAME_HEADER_SIZE;
    if (status == FRAME_OK && frame.kind == FRAME_REJOIN && frame.position != FRAME_VERSION_KEY)
        status = FRAME_OTHER_VERSION;
    if (status != FRAME_OK || (frame.kind != FRAME_HELLO && frame.kind != FRAME_REJOIN) ||
        frame.size != size - FRAME_HEADER_SIZE || !frame_payload_is_intact(&frame, payload) ||
        !wire_read_event(payload, frame.size, &process) || process.kind != EVENT_PROCESS ||
        extras->fd_count != 3) {
        run_note_refusal(run);
        run_note_trouble(run, "a process was not profiled: %s",
                         status == FRAME_OTHER_VERSION
                             ? "the daemon is of another version; stop it with 'tapline shutdown'"
                         : status == FRAME_OK ? "the daemon may be out of file descriptors"
                                              : "its hello was damaged");
        return;
    }
    run = run ? run_retain(run) : run_find(daemon, process.field[PROCESS_RUN], extras->sender.uid);
    struct event as_sent = process;
    correct(daemon, &process, run, extras->sender.pid);
    struct collector *collector = calloc(1, sizeof *collector + process.text_size + 1);
    struct error error = {"out of memory"};
    int rc = -ENOMEM;
    if (collector && (collector->session =
                          session_create(daemon, &process, run ? run->uid : extras->sender.uid))) {
        collector->process = process;
        collector->process.text = memcpy(collector->process_text, process.text, process.text_size);
        rc = admit(collector, run, as_sent.field, extras, &error);
        if (rc < 0)
            destroy(collector);
    } else {
        free(collector);
    }
    if (rc < 0) {
        run_note_refusal(run);
        run_note_trouble(run, "process %d was not profiled: %s", extras->sender.pid, error.message);
    }
    run_release(run);
}
