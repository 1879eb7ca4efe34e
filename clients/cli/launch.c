#include "clients/cli/launch.h"

#include "clients/cli/run_symbols.h"
#include "clients/symbols/search.h"
#include "common/files.h"
#include "common/io.h"
#include "protocol/shared.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RUN_STALL_MS = 5000,
    ATTACH_STALL_MS = 100,
    ATTACH_STALL_PPM = SETTINGS_ALL_PPM / 10,
    MAX_STALL_MS = 86400000,
    MIN_ATTACH_PATIENCE_MS = 10000
};

enum { HELLO_BUFFER_BYTES = 24 << 10 };

const struct launch_step *const launch_steps[] = {
    &cpu_step,   /* chooses classes, so it comes before the gates, which check them */
    &leaks_step, /* the scan at exit, and --fail-on-leak */
    &max_peak_step, &max_rss_step, &mono_step, &service_step, &summary_step, &suppressions_step,
    &triggers_step, &top_step, /* last, so that its closing snapshot follows the verdicts */
    NULL,
};

static int read_settings(const struct launch_options *options, bool attaches, struct error *error,
                         struct settings *settings)
{
    settings_init(settings);
    uint32_t classes = classes_default();
    const char *list = options->enable;
    if (list && classes_parse(list, classes, error, &classes) < 0)
        return -EINVAL;
    settings->mode = (settings->mode & ~(uint64_t)CLASS_ALL) | (options->paused ? 0 : classes);
    settings->sample_bytes = launch_number_or(options->sample_bytes, 0);
    uint64_t stall_ms = attaches ? ATTACH_STALL_MS : RUN_STALL_MS;
    settings->max_stall_ms =
        launch_number_or(options->max_stall_ms, settings->patient ? MAX_STALL_MS : stall_ms);
    settings->max_stall_ppm =
        launch_number_or(options->max_stall_ppm,
                         attaches && !settings->patient ? ATTACH_STALL_PPM : SETTINGS_ALL_PPM);
    settings->attached = settings->since_attach = attaches;
    settings->has_symbols = options->search->paths != NULL;
    settings->children = !options->no_children;
    if (settings->max_stall_ms > MAX_STALL_MS)
        return error_set(error, -EINVAL, "--max-stall can be at most %d ms, a day", MAX_STALL_MS);
    if (launch_is_given(options->max_size_bytes) && !options->output)
        return error_set(error, -EINVAL, "--max-size caps a recording, so it needs -o FILE");
    if (getrandom(&settings->run, sizeof settings->run, 0) < 0)
        return error_system(error, "cannot make a key for the run");
    settings->run |= 1;
    return 0;
}

/* So that a mistyped path is told before the program runs, and not after. */
static int check_summary(const struct launch_options *options, struct error *error)
{
    const char *path = options->summary;
    struct new_file file;
    struct stat old;
    if (!path || (lstat(path, &old) == 0 && !S_ISREG(old.st_mode) && !S_ISDIR(old.st_mode)))
        return 0;
    return new_file_open(&file, path, error) < 0 ? -EIO : new_file_close(&file, false, error);
}

/* After an attach, it is not the program that waits for the client. */
static int patience_of(const struct launch *launch)
{
    uint64_t least_ms = launch->settings.patient    ? MAX_STALL_MS
                        : launch->settings.attached ? MIN_ATTACH_PATIENCE_MS
                                                    : CLIENT_MIN_PATIENCE_MS;
    return (int)MAX(launch->settings.max_stall_ms, least_ms);
}

static int make_page(struct launch *launch, struct error *error)
{
    struct stat file;
    if ((launch->page = run_page_create()) < 0 || fstat(launch->page, &file) < 0)
        return error_shortage(error, "cannot make a file in memory");
    launch->client.page = run_page_map(launch->page);
    if (launch->client.page && (!launch->settings.attached || launch->settings.children))
        io_send(launch->daemon_end, &(struct iovec){"", 1}, 1, &launch->page, 1, 0);
    if (!launch->client.page || launch->settings.attached)
        return 0;
    launch->client.stopped_patience_ms = (int)MAX(launch->settings.max_stall_ms, 1);
    launch->client.page->stalled = launch->client.has_timed_out;
    launch->settings.client_pid = (uint64_t)getpid();
    launch->settings.page_fd = (uint64_t)launch->page;
    launch->settings.page_inode = file.st_ino;
    return 0;
}

int launch_init(struct launch *launch, const struct launch_options *options, bool attaches,
                struct error *error)
{
    *launch = (struct launch){.options = options,
                              .request = cJSON_CreateObject(),
                              .out = stderr,
                              .client.fd = -1,
                              .hello_socket = -1,
                              .daemon_end = -1,
                              .page = -1,
                              .answers = -1,
                              .finder_tie = -1,
                              .locked_recording = -1,
                              .program_output = -1};
    int rc = read_settings(options, attaches, error, &launch->settings);
    rc = rc < 0 ? rc : check_summary(options, error);
    rc = rc < 0 ? rc : client_find_file("../lib/tapline/libtapline-agent.so", error, launch->agent);
    LIST_EACH (launch_steps, step)
        rc = rc < 0 || !step->prepare ? rc : step->prepare(launch, error);
    rc = rc < 0
             ? rc
             : client_open_for_agent(&launch->client, options->connect, patience_of(launch), error);
    if (rc < 0)
        return rc;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_shortage(error, "cannot make a socket");
    /* Descriptors that wait in a socket count against what all of the user's programs may send. */
    setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &(int){HELLO_BUFFER_BYTES}, sizeof(int));
    launch->daemon_end = pair[0];
    launch->hello_socket = io_move_high(pair[1]);
    launch->settings.hello_fd = (uint64_t)launch->hello_socket;
    launch->settings.hello_cookie = io_cookie(launch->hello_socket);
    struct ucred daemon = {0};
    getsockopt(launch->client.fd, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof daemon});
    launch->settings.daemon_pid = (uint64_t)daemon.pid;
    launch->settings.daemon_uid = daemon.uid;
    memcpy(launch->settings.socket, launch->client.address.local.sun_path, ADDRESS_MAX_PATH);
    return make_page(launch, error);
}

void launch_deinit(struct launch *launch)
{
    client_close(&launch->client);
    io_close(&launch->hello_socket);
    io_close(&launch->daemon_end);
    io_close(&launch->page);
    io_close(&launch->answers);
    io_close(&launch->finder_tie);
    io_close(&launch->locked_recording);
    io_close(&launch->program_output);
    cJSON_Delete(launch->request);
    cJSON_Delete(launch->outcome);
}

static void expand_pid(const char *pattern, pid_t pid, char path[PATH_MAX])
{
    size_t used = 0;
    for (; *pattern && used < PATH_MAX - 16; pattern++) {
        bool is_pid = pattern[0] == '%' && pattern[1] == 'p';
        used += (size_t)(is_pid ? sprintf(path + used, "%d", pid)
                                : sprintf(path + used, "%c", *pattern));
        pattern += is_pid;
    }
    path[used] = '\0';
}

/*
 * An empty file may be taken without --force: it is what mktemp makes, and nothing is lost. The
 * daemon empties any other, once the program has started.
 */
static int open_recording(struct launch *launch, struct error *error)
{
    char path[PATH_MAX];
    expand_pid(launch->options->output, launch->pid, path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    struct stat file;
    int rc = fd < 0 || fstat(fd, &file) < 0 ? error_system(error, "cannot write %s", path) : fd;
    bool is_file = rc >= 0 && S_ISREG(file.st_mode);
    if (is_file && fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 && errno == EAGAIN)
        rc = error_set(error, -EBUSY, "another run is writing %s", path);
    else if (is_file && file.st_size && !launch->options->force)
        rc = error_set(error, -EEXIST, "%s exists; add --force to replace it", path);
    if (rc < 0)
        io_close(&fd);
    launch->locked_recording = is_file ? fd : -1;
    return rc;
}

static void add_if_given(cJSON *request, const char *key, uint64_t number)
{
    if (launch_is_given(number))
        json_add_u64(request, key, number);
}

static void complete_request(const struct launch *launch)
{
    const struct launch_options *options = launch->options;
    cJSON *request = launch->request;
    json_add_text(request, "version", TAPLINE_VERSION);
    json_add_hex(request, "key", launch->settings.run);
    json_add_u64(request, "pid", (uint64_t)launch->pid);
    json_add_flag(request, "gated", launch->is_gated);
    add_if_given(request, "max_size", options->max_size_bytes);
    add_if_given(request, "duration", options->duration_ns);
    add_if_given(request, "heapshot_every", options->heapshot_every_ns);
    add_if_given(request, "heapshot_at_rss", options->heapshot_at_rss_bytes);
}

int launch_begin(struct launch *launch, pid_t pid, struct error *error)
{
    launch->pid = pid;
    int fds[IO_MAX_FDS] = {launch->daemon_end, launch->page};
    size_t fd_count = 2;
    if (json_get(launch->request, "questions") &&
        (fds[fd_count++] = launch->answers = memfd_create("tapline-answers", MFD_CLOEXEC)) < 0)
        return error_system(error, "cannot make a file in memory");
    int recording = -1;
    if (launch->options->output &&
        (fds[fd_count++] = recording = open_recording(launch, error)) < 0)
        return recording;
    complete_request(launch);
    const char *result;
    int rc =
        client_call(&launch->client, "run.begin", launch->request, fds, fd_count, error, &result);
    io_close(&launch->daemon_end);
    if (launch->locked_recording < 0)
        io_close(&recording);
    return rc < 0 ? rc : run_symbols_begin(launch, error);
}

int launch_end(struct launch *launch, const cJSON *params, struct error *error)
{
    const char *result;
    int rc = client_call(&launch->client, "run.end", params, NULL, 0, error, &result);
    if (rc < 0)
        return rc;
    launch->outcome = json_parse(result);
    run_symbols_end(launch);
    if (json_text(launch->outcome, "recording_stopped", NULL))
        command_complain("the recording stops early: %s",
                         json_text(launch->outcome, "recording_stopped", ""));
    if (json_text(launch->outcome, "trouble", NULL))
        command_complain("%s", json_text(launch->outcome, "trouble", ""));
    return 0;
}
