/*
 * `run --top`. What the program would write on the terminal goes to a file that has no name, and is
 * copied to the terminal once the dashboard has left. A file never makes the program wait.
 */
#include "clients/cli/launch.h"
#include "clients/top/loop.h"
#include "clients/top/terminal.h"
#include "common/files.h"
#include "common/io.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COPY_OUTPUT_MS = 50 };

/* -1 if there is no terminal. */
static int find_screen(void)
{
    return terminal_is_usable(STDOUT_FILENO)   ? STDOUT_FILENO
           : terminal_is_usable(STDERR_FILENO) ? STDERR_FILENO
                                               : -1;
}

static int prepare(struct launch *launch, struct error *error)
{
    if (!launch->options->top || find_screen() < 0)
        return 0;
    int fd = files_open_nameless(O_APPEND);
    if (fd < 0)
        return error_system(error, "cannot make a file in TMPDIR for the program's output");
    launch->program_output = fd;
    return 0;
}

static void in_child(const struct launch *launch)
{
    if (launch->program_output < 0)
        return;
    if (isatty(STDIN_FILENO))
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (isatty(fd))
            dup2(launch->program_output, fd);
    }
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT | WNOHANG) < 0 || info.si_pid;
}

static void copy_output(const struct launch *launch, int screen)
{
    char bytes[1 << 16];
    off_t offset = 0;
    for (bool ended = false; !ended; poll(NULL, 0, ended ? 0 : COPY_OUTPUT_MS)) {
        ended = has_ended(launch->pid);
        for (ssize_t size; (size = pread(launch->program_output, bytes, sizeof bytes, offset)) > 0;
             offset += size)
            io_write_all(screen, bytes, (size_t)size);
    }
}

static int open_top(struct top *top, const struct launch *launch, struct error *error)
{
    struct top_options options = {launch->options->connect, .as_json = launch->options->as_json};
    int rc = top_init(top, NULL, options, error);
    snprintf(top->target, sizeof top->target, "%d", launch->pid);
    top->canvas.unicode = terminal_takes_unicode();
    top->output_fd = launch->program_output;
    return rc;
}

static void meanwhile(struct launch *launch)
{
    if (launch->program_output < 0)
        return;
    struct top top;
    struct error error;
    int rc = open_top(&top, launch, &error);
    top.follows = true;
    top.parent = getpid();
    if (rc < 0 || loop_run(&top, find_screen(), &error) < 0)
        command_complain("%s", error.message);
    top_deinit(&top);
    if (!has_ended(launch->pid))
        command_complain("the program runs on as pid %d; Ctrl-C interrupts it", launch->pid);
    copy_output(launch, find_screen());
}

/* Without a terminal, there is one snapshot at the end. */
static int judge(struct launch *launch, struct error *error)
{
    if (!launch->options->top || launch->program_output >= 0)
        return 0;
    struct top top;
    int rc = open_top(&top, launch, error);
    top.is_plain = true;
    rc = rc < 0 ? rc : loop_fetch(&top, error);
    rc = rc < 0 ? rc : loop_print(&top, stderr, error);
    top_deinit(&top);
    return rc;
}

const struct launch_step top_step = {prepare, in_child, meanwhile, judge};
