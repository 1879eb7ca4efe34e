#include "agent/core/stacks/own_perf_map.h"

#include "agent/core/modules/modules.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/stream/link.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/procfs/stat.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A process's start is known in hundredths of a second, and a file's times lag by a tick. */
#define START_UNIT_NS (10 * NS_PER_MS)
#define CLOCK_SLACK_NS (10 * NS_PER_MS)

/* See own_perf_map_is_due. The last is a multiple of the cost of a look. */
enum { LOOK_FACTOR = 20, DEBT_DIVISOR = 8192, LONGEST_AGE = 200 };

static PER_PROCESS unsigned pid; /* 0 until the stale lines are known */
static PER_PROCESS struct perf_map_reader stale;

static PER_IMAGE char path[sizeof PERF_MAP_FOLDER + sizeof PERF_MAP_NAME + 10];
static PER_IMAGE struct perf_map_reader reader;
static PER_IMAGE _Atomic uint64_t followed_version;
static PER_IMAGE _Atomic uint64_t look_ticks; /* the least that a look has taken */
static PER_IMAGE uint64_t module;

static THREAD_LOCAL struct {
    uint64_t last_call, last_look, debt;
} pace;

/*
 * Adding a line takes longer than a look does, so a thread that calls again sooner has added none.
 * Looks may take one part in LOOK_FACTOR of a thread's time. The further they run ahead of that,
 * the longer a pause must be to get one. A look now and then finds the lines of other threads.
 */
bool own_perf_map_is_due(uint64_t now)
{
    uint64_t cost = atomic_load_explicit(&look_ticks, memory_order_relaxed);
    uint64_t pause = now - pace.last_call;
    uint64_t age = now - pace.last_look;
    uint64_t debt = pace.debt - MIN(pace.debt, age);
    pace.last_call = now;
    if (pause < cost + debt / DEBT_DIVISOR && age < cost * LONGEST_AGE)
        return false;
    pace.debt = debt + cost * LOOK_FACTOR;
    pace.last_look = now;
    return true;
}

static uint64_t time_of(const struct stat *file)
{
    return (uint64_t)file->st_mtim.tv_sec * NS_PER_S + (uint64_t)file->st_mtim.tv_nsec;
}

static uint64_t version_of(const struct stat *file)
{
    return hash_u64(hash_u64(time_of(file) + file->st_ino) + (uint64_t)file->st_size);
}

static bool look(struct stat *file)
{
    return fstatat(AT_FDCWD, path, file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file->st_mode);
}

bool own_perf_map_has_changed(void)
{
    int error_number = errno;
    uint64_t start = tick_read();
    struct stat file;
    bool has_changed = look(&file) && version_of(&file) != atomic_load(&followed_version);
    pace.last_call = tick_read();
    if (pace.last_call - start - 1 < atomic_load(&look_ticks) - 1)
        atomic_store(&look_ticks, pace.last_call - start);
    errno = error_number;
    return has_changed;
}

/* Anyone may put a file in /tmp, and could keep the program reading. -1 unless it is ours. */
static int open_own(struct stat *file)
{
    if (!look(file))
        return -1;
    atomic_store(&followed_version, version_of(file));
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && (fstatat(fd, "", file, AT_EMPTY_PATH) < 0 || !S_ISREG(file->st_mode) ||
                    (file->st_uid && file->st_uid != geteuid())))
        io_close(&fd);
    return fd;
}

static bool is_older_than_process(const struct stat *file)
{
    uint64_t start_ns = stat_read_field(getpid(), STAT_START_TIME) * START_UNIT_NS;
    uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    return time_of(file) + CLOCK_SLACK_NS < boot_ns + start_ns;
}

void own_perf_map_start(bool is_new_program)
{
    if (path[0])
        return;
    bool is_first_session = !pid;
    pid = (unsigned)getpid();
    snprintf(path, sizeof path, PERF_MAP_FOLDER "/" PERF_MAP_NAME, pid);
    struct stat file;
    int fd = is_first_session ? open_own(&file) : -1;
    if (fd >= 0 && (is_new_program || is_older_than_process(&file))) {
        uint64_t size = (uint64_t)file.st_size;
        stale = (struct perf_map_reader){file.st_ino, size, perf_map_tail(fd, size), .next = size};
    }
    io_close(&fd);
    reader = stale;
    /* Looking at it just now was not following it. */
    atomic_store(&followed_version, 0);
}

static uint64_t invent_module(uint64_t key)
{
    return modules_invent(&(struct event){.kind = EVENT_MODULE,
                                          .field = {key},
                                          .text = JIT_MODULE_PATH,
                                          .text_size = strlen(JIT_MODULE_PATH)});
}

uint64_t own_perf_map_announce(void)
{
    if (module)
        return module;
    /* After an attach, another thread may get here before the agent's parts have started. */
    own_perf_map_start(false);
    /* Names are kept by module key and offset, and no two sessions have the same code. */
    uint64_t key = hash_bytes(&agent_control->start_ns, sizeof(uint64_t),
                              agent_control->start_tick ^ (uint64_t)pid << 40);
    uint64_t id = invent_module(key);
    uint64_t blocked = agent_settings.wall ? invent_module(key + 1) : 0;
    /* This is the right folder in any namespace, and stays so when the process has gone. */
    int folder = open(PERF_MAP_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        link_send(&(struct frame){.kind = FRAME_FILE, .position = JIT_FOLDER_KEY}, NULL, folder,
                  NULL);
    io_close(&folder);
    struct event event = {.kind = EVENT_PERF_MAP,
                          .field = {pid, geteuid(), stale.size, stale.tail, key, blocked, key + 1}};
    module = id && definitions_put(&event) ? id : 0;
    return module;
}

void own_perf_map_follow(void (*restart)(void), perf_map_taker *take)
{
    static char buffer[PERF_MAP_BUFFER_BYTES];
    struct stat file;
    int fd = open_own(&file);
    if (fd < 0)
        return;
    if (perf_map_restarts(&reader, fd, &file)) {
        stale = (struct perf_map_reader){0};
        restart();
    }
    perf_map_read(&reader, fd, (uint64_t)file.st_size, buffer, take, NULL);
    io_close(&fd);
}

struct own_perf_map own_perf_map_state(void)
{
    return (struct own_perf_map){stale.size, reader.size, reader.tail};
}
