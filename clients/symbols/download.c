#include "clients/symbols/download.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/strings.h"
#include "decode/report/figures.h"
#include "decode/report/label.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_SILENCE_S = 15, DEFAULT_LIMIT_S = 120, NO_LIMIT_S = 86400, POLL_MS = 100 };

#define FIRST_LINE_NS NS_PER_S
#define NEXT_LINE_NS (3 * NS_PER_S)

bool download_is_enabled(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

/* As for libdebuginfod, 0 or less is no limit. */
static uint64_t read_limit_ns(const char *variable, long absent_s)
{
    const char *text = getenv(variable) ?: "";
    char *end;
    long seconds = strtol(text, &end, 10);
    seconds = end == text ? absent_s : seconds <= 0 ? NO_LIMIT_S : MIN(seconds, NO_LIMIT_S);
    return (uint64_t)seconds * NS_PER_S;
}

uint64_t download_limit_ns(void)
{
    return read_limit_ns("DEBUGINFOD_MAXTIME", DEFAULT_LIMIT_S);
}

struct download {
    struct downloads *all;
    const char *name;
    pid_t pid;
    int socket;
    uint64_t start_ns, heard_ns, line_due_ns;
    bool has_told, has_begun;
    struct download_news news; /* the latest */
};

static int start(struct download *download, const struct build_id *id, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(error, "cannot download the symbols of %s", download->name);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause =
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO)
            ?: posix_spawn(&download->pid, "/proc/self/exe", &actions, NULL,
                           (char *[]){"tapline", DOWNLOAD_OPTION, (char *)id->hex, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    download->socket = ends[0];
    errno = cause;
    return cause ? error_system(error, "cannot download the symbols of %s", download->name) : 0;
}

/* Whole lines, since a log may keep them, and the profiled program may share the terminal. */
static void show_progress(struct download *download, uint64_t now_ns)
{
    const struct download_news *news = &download->news;
    if (download->all->is_silent ||
        (now_ns < download->line_due_ns && (download->has_told || !news->total_bytes)))
        return;
    download->has_told = true;
    download->line_due_ns = now_ns + NEXT_LINE_NS;
    char amount[96] = "waiting for a server";
    if (news->done_bytes || news->total_bytes)
        snprintf(amount, sizeof amount, "%s%s%s", figure_bytes(news->done_bytes).text,
                 news->total_bytes ? " of " : "",
                 news->total_bytes ? figure_bytes(news->total_bytes).text : "");
    dprintf(STDERR_FILENO, "tapline: downloading the symbols of %s: %s\n",
            label_fit(download->name, NAME_MAX).text, amount);
}

static int give_up(const struct download *download, const char *what, uint64_t limit_ns,
                   const char *variable, struct error *error)
{
    return error_set(error, -ETIMEDOUT,
                     "gave up downloading the symbols of %s: %s %u s; %s sets that limit",
                     download->name, what, (unsigned)(limit_ns / NS_PER_S), variable);
}

/* Returns 0 once the child has said how it went. */
static int follow(struct download *download, struct error *error)
{
    uint64_t silence_ns = read_limit_ns("DEBUGINFOD_TIMEOUT", DEFAULT_SILENCE_S);
    uint64_t limit_ns = download_limit_ns();
    for (;;) {
        if (io_readable(download->socket, POLL_MS)) {
            uint64_t had_bytes = download->news.done_bytes;
            if (!io_receive_all(download->socket, &download->news, sizeof download->news))
                return error_set(error, -EIO, "libdebuginfod ended while it looked for %s",
                                 download->name);
            if (download->news.kind != DOWNLOAD_PROGRESS)
                return 0;
            /* There is progress only on a file that the cache lacks. */
            if (download->all->has_given_up)
                return -ENOENT;
            download->has_begun |= download->news.done_bytes > 0;
            if (download->news.done_bytes > had_bytes)
                download->heard_ns = clock_now_ns();
        }
        uint64_t now_ns = clock_now_ns();
        if (now_ns - download->heard_ns > silence_ns)
            return give_up(download, "no server sent anything for", silence_ns,
                           "DEBUGINFOD_TIMEOUT", error);
        if (download->all->spent_ns + (now_ns - download->start_ns) > limit_ns)
            return give_up(download, "the downloads took more than", limit_ns, "DEBUGINFOD_MAXTIME",
                           error);
        show_progress(download, now_ns);
    }
}

static int conclude(const struct download *download, struct error *error)
{
    const struct download_news *news = &download->news;
    if (news->kind == DOWNLOAD_NO_LIBRARY)
        return error_set(error, -ENOSYS,
                         "DEBUGINFOD_URLS is set, but no server is asked without libdebuginfod; "
                         "install it (%.500s)",
                         news->text);
    /* The library takes most faults of a transfer for a file that no server has. */
    if (news->kind == DOWNLOAD_FAILED && news->cause == ENOENT && download->has_begun)
        return error_set(error, -EIO, "cannot download the symbols of %s: the server broke off",
                         download->name);
    if (news->kind == DOWNLOAD_DONE || news->cause == ENOENT)
        return news->kind == DOWNLOAD_DONE ? 0 : -ENOENT;
    errno = news->cause;
    return error_system(error, "cannot download the symbols of %s from DEBUGINFOD_URLS",
                        download->name);
}

int download_find(struct downloads *downloads, const struct build_id *id, const char *name,
                  struct error *error, char path[PATH_MAX])
{
    uint64_t now_ns = clock_now_ns();
    struct download download = {downloads,          name,   .socket = -1,
                                .start_ns = now_ns, now_ns, .line_due_ns = now_ns + FIRST_LINE_NS};
    int rc = start(&download, id, error);
    if (rc == 0) {
        /* An end through the library would leave a note in the cache that no server has the file.
         */
        if ((rc = follow(&download, error)) < 0)
            kill(download.pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(download.pid, NULL, 0));
    }
    io_close(&download.socket);
    rc = rc < 0 ? rc : conclude(&download, error);
    string_copy(path, PATH_MAX, download.news.text);
    if (rc < 0 && downloads->has_given_up)
        return -ENOENT;
    downloads->has_given_up |= rc < 0 && rc != -ENOENT;
    downloads->spent_ns =
        downloads->has_given_up ? 0 : downloads->spent_ns + (clock_now_ns() - now_ns);
    return rc;
}
