/*
 * Hooks on the functions that run a shell from inside libc, where its environment cannot be mended.
 * If that lacks the agent, the shell is told to run a second one that has it.
 */
#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/threads/thread.h"
#include "agent/native/processes/confinement.h"
#include "agent/native/processes/environment.h"
#include "agent/native/processes/successors.h"

#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wordexp.h>

/* The kernel's limit for one argument. */
enum { MAX_COMMAND = 32 * PAGE_BYTES };

static __typeof__(system) *real_system;
static __typeof__(popen) *real_popen;
static __typeof__(wordexp) *real_wordexp;

static void find(void)
{
    real_system = (__typeof__(real_system))dynsym_next("system");
    real_popen = (__typeof__(real_popen))dynsym_next("popen");
    real_wordexp = (__typeof__(real_wordexp))dynsym_next("wordexp");
}

const struct agent_part shell_part = {.find = find};

struct shell {
    struct successor successor;
    const char *command;
    size_t environment_size;
    char *memory; /* MAX_COMMAND bytes for the new command, then the environment */
};

/* These two return the new end, or NULL once the text has not fitted. */
static char *put(char *end, const char *limit, const char *text, size_t size)
{
    return end && size < (size_t)(limit - end) ? mempcpy(end, text, size) : NULL;
}

static char *put_word(char *end, const char *limit, const char *text)
{
    end = put(end, limit, " '", 2);
    for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1)
        end = put(put(end, limit, text, (size_t)(quote - text)), limit, "'\\''", 4);
    return put(put(end, limit, text, strlen(text)), limit, "'", 1);
}

static bool write_command(const struct shell *shell)
{
    static const char start[] = "export";
    static const char middle[] = "; exec " _PATH_BSHELL " -c --";
    const char *limit = shell->memory + MAX_COMMAND;
    char *end = put(shell->memory, limit, start, strlen(start));
    for (char *const *variable = environment_restore(environ, shell->memory + MAX_COMMAND);
         *variable; variable++) {
        if (environment_is_own(*variable))
            end = put_word(end, limit, *variable);
    }
    end = put_word(put(end, limit, middle, strlen(middle)), limit, shell->command);
    return put_word(end, limit, "sh");
}

static void give_up(void *cause)
{
    successors_give_up("sh", cause);
}

/* Not from memory_get: the session may end, and unmap all of that, while the shell runs. */
static void wrap_command(void *argument)
{
    struct shell *shell = argument;
    void *memory = mmap(NULL, MAX_COMMAND + shell->environment_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shell->memory = memory == MAP_FAILED ? NULL : memory;
    if (shell->memory && write_command(shell))
        shell->command = shell->memory;
    else
        give_up("was given a command that leaves no room for the agent's variables");
}

static void prepare(struct shell *shell, const char *command)
{
    *shell =
        (struct shell){{command ? _PATH_BSHELL : NULL, .variables = environ}, .command = command};
    shell->environment_size = successor_prepare(&shell->successor);
    if (command && shell->environment_size && !confinement_is_fatal())
        thread_run_inside(wrap_command, shell);
}

/*
 * A cancelled thread skips this. As a cleanup it would abort the program: our copy of libgcc would
 * be handed the state of the program's unwinder before it has set itself up.
 */
static void release(struct shell *shell)
{
    if (shell->memory)
        munmap(shell->memory, MAX_COMMAND + shell->environment_size);
}

EXPORT int system(const char *command)
{
    struct shell shell;
    prepare(&shell, command);
    int status = real_system(shell.command);
    release(&shell);
    if (shell.successor.since_ns && status != -1)
        successor_announce(&shell.successor, getpid(), EXEC_PID_IS_PARENT);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    struct shell shell;
    prepare(&shell, command);
    FILE *stream = real_popen(shell.command, mode);
    release(&shell);
    /* This shell may start after we have ended, and is then not known by its parent. */
    if (stream && shell.successor.obstacle)
        successor_announce(&shell.successor, 0, 0);
    return stream;
}

static bool substitutes_command(const char *words)
{
    for (const char *found = words; (found = strstr(found, "$(")); found++) {
        if (found[2] != '(')
            return true;
    }
    return strchr(words, '`');
}

EXPORT int wordexp(const char *words, wordexp_t *result, int flags)
{
    if (successor_prepare(&(struct successor){.variables = environ}) && !(flags & WRDE_NOCMD) &&
        substitutes_command(words))
        thread_run_inside(give_up, "was run by wordexp() without the agent's variables");
    return real_wordexp(words, result, flags);
}
