/*
 * Has a stopped thread make system calls and call functions, with its signals held back.
 *
 * The thread never depends on the tracer to get back. Its whole state lies in a signal frame below
 * its red zone, and every call returns into a sigreturn. A tracer that is alive stops it just
 * before that and restores it, which also keeps what is left of a sleep. No code is changed.
 */
#ifndef COMMON_PTRACE_DIVERSION_X86_64_H
#define COMMON_PTRACE_DIVERSION_X86_64_H

#include "common/array.h"
#include "common/ptrace/tracee_x86_64.h"

enum { DIVERSION_ARGUMENTS = 6, DIVERSION_MAX_VECTOR_STATE = 16384 };

/* Instructions that were found in the process. */
struct diversion_code {
    uint64_t sigreturn;
    uint64_t syscall_and_return;
};

struct diversion {
    struct tracee *tracee;
    struct diversion_code code;
    uint64_t frame; /* calls use the stack below this */
    uint64_t signal_mask;
    bool begun; /* false again once the thread is on its own */
    bool running;
    bool has_company; /* set by a caller that traces other threads of the process too */
    int word_fd;      /* -1 unless the call runs freely */
    size_t vector_size;
    uint8_t vector_state[DIVERSION_MAX_VECTOR_STATE];
};

/* Best done before the thread is stopped. `mappings` is from remote_read_mappings. */
int diversion_find_code(pid_t pid, const struct array *mappings, struct diversion_code *code);

/*
 * Takes as much of the thread's stack as a signal would. -EAGAIN: not at this instruction, or no
 * room. -ENOTSUP: it has a shadow stack. -ESTALE: the code is gone. On failure nothing has changed.
 */
int diversion_begin(struct diversion *diversion, struct tracee *tracee, struct diversion_code code);
/* Moves to another stack, or with 0 back to the thread's own. */
int diversion_use_stack(struct diversion *diversion, uint64_t top);

/*
 * Returns the call's result, or a negative errno. Not for clone or fork: the child would return
 * into the program as well. Call a function that deals with the child.
 */
long diversion_syscall(struct diversion *diversion, long number,
                       const uint64_t arguments[DIVERSION_ARGUMENTS]);
/*
 * The function's value is lost, so it must leave its results in memory. It must keep errno, and
 * not call nanosleep, which would overwrite the kernel's note of the thread's own sleep.
 * -EFAULT: it crashed, which the process will not notice. -EINTR: a signal's handler ran here, and
 * the function is still running; go on with diversion_wait, or give it up with diversion_end.
 */
int diversion_call(struct diversion *diversion, uint64_t function,
                   const uint64_t arguments[DIVERSION_ARGUMENTS]);
/*
 * Much quicker for a function that makes many system calls, since it is not stopped at each. When
 * it has finished it must make `fd` readable and block, but return if we die. Then diversion_halt.
 */
int diversion_call_freely(struct diversion *diversion, uint64_t function,
                          const uint64_t arguments[DIVERSION_ARGUMENTS], int fd);
int diversion_wait(struct diversion *diversion);
/*
 * Stops a running call for good, and says where. -ECANCELED: the thread has left the stack that
 * starts at `stack_bottom`, and so is back in the program.
 */
int diversion_halt(struct diversion *diversion, uint64_t stack_bottom, struct tracee *where);

/* Leaves the thread stopped as it was, for tracee_release. False if it is on its own instead. */
bool diversion_end(struct diversion *diversion);

#endif
