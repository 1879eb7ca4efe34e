#include "agent/native/processes/following.h"

#include "agent/core/session.h"
#include "common/io.h"
#include "common/program.h"
#include "common/strings.h"
#include "protocol/attach.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel's limit. */
enum { MAX_NESTED_SCRIPTS = 4 };

uint64_t following_run;
EXPORT extern uint64_t tapline_attach_run __attribute__((alias("following_run")));

static char agent_file[ATTACH_MAX_PATH];

static int hello_socket(void)
{
    int fd = (int)agent_settings.hello_fd;
    bool is_ours = agent_settings.hello_cookie && io_cookie(fd) == agent_settings.hello_cookie;
    return is_ours ? fd : -1;
}

void following_begin(const char *file, int socket)
{
    string_copy(agent_file, sizeof agent_file, file);
    socket = io_move_high(socket);
    fcntl(socket, F_SETFD, 0);
    agent_settings.hello_fd = (uint64_t)socket;
}

void following_end(void)
{
    io_close(&(int){hello_socket()});
}

bool following_goes_on(void)
{
    if (agent_settings.children && session_is_open() && !atomic_load(&agent_control->is_detached))
        return true;
    int saved = errno;
    int fd = agent_settings.children ? hello_socket() : -1;
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    errno = saved;
    return false;
}

const char *following_agent_file(void)
{
    return agent_file[0] ? agent_file : agent_path();
}

/* In another mount namespace or root, the path may lead to another file, or to a noexec mount. */
static bool can_load_agent(void)
{
    const char *path = following_agent_file();
    struct stat file;
    /* Unlike open, access leaves out the capabilities that an exec would drop. */
    if (access(path, R_OK) < 0 || fstatat(AT_FDCWD, path, &file, 0) < 0 ||
        attach_file_key(&file) != agent_settings.agent_key)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    io_close(&fd);
    return code != MAP_FAILED && munmap(code, PAGE_BYTES) == 0;
}

/* An older glibc would refuse to start the program at all. */
static bool is_known_loader(const char *path)
{
    static PER_IMAGE char head[ATTACH_LOADER_HEAD + 1];
    if (io_read_text(path, head, sizeof head) != ATTACH_LOADER_HEAD)
        return false;
    uint64_t key = attach_loader_key(head);
    return key == agent_settings.loader_key || key == attach_own_loader_key();
}

const char *following_obstacle(const char *path)
{
    static PER_IMAGE char interpreters[2][PROGRAM_MAX_INTERPRETER];
    if (!can_load_agent())
        return "cannot read the agent's file, as in a container or after a change of user";
    if (geteuid() != getuid() || getegid() != getgid())
        return "was run with an effective user or group that is not the real one";
    for (size_t depth = 0; depth <= MAX_NESTED_SCRIPTS; depth++) {
        const char *obstacle = program_obstacle(path);
        if (obstacle)
            return obstacle;
        char *interpreter = interpreters[depth % 2];
        enum program_kind kind = program_read_interpreter(path, interpreter);
        if (kind == PROGRAM_ELF)
            return is_known_loader(interpreter) ? NULL : "uses another glibc; attach to it instead";
        if (kind != PROGRAM_SCRIPT)
            break;
        path = interpreter;
    }
    return "cannot be read, or does not name its interpreter";
}

/* In a new pid namespace, a child may have the pid of the process that the user named. */
static void forget_root(void)
{
    if (agent_settings.attached)
        agent_settings.root_pid = ATTACH_NO_ROOT;
}

const struct agent_part following_part = {.forked = forget_root};
