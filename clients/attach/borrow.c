#include "clients/attach/borrow.h"

#include "clients/attach/loader_locks.h"
#include "clients/attach/safe_point.h"
#include "common/clock.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SCRATCH_SIZE = 256 * 1024, CALL_PATIENCE_S = 5, QUICK_ROUNDS = 200 };

/* The thread's own variables that the loader's functions change. */
struct thread_variables {
    uint64_t error_number_at, loader_error_at;
    int error_number;
    uint64_t loader_error;
};

struct search {
    struct loan loan;
    struct safe_points points;
    uint64_t deadline_ns;
    loan_function *use;
    void *context;
};

/* Where a thread-local variable of libc is, for the borrowed thread. */
static uint64_t variable_at(const struct loan *loan, const char *name)
{
    Elf64_Sym symbol;
    return image_find(loan->host->libc, name, &symbol)
               ? loan->tracee.registers.fs_base + loan->host->libc_storage + symbol.st_value
               : 0;
}

static void set_variables_aside(const struct loan *loan, struct thread_variables *saved)
{
    pid_t tid = loan->tracee.tid;
    *saved =
        (struct thread_variables){.error_number_at = variable_at(loan, "errno"),
                                  .loader_error_at = variable_at(loan, "__libc_dlerror_result")};
    remote_read(tid, saved->error_number_at, &saved->error_number, sizeof saved->error_number);
    remote_read(tid, saved->loader_error_at, &saved->loader_error, sizeof saved->loader_error);
    remote_write(tid, saved->loader_error_at, &(uint64_t){0}, sizeof(uint64_t));
}

static void put_variables_back(const struct loan *loan, const struct thread_variables *saved)
{
    pid_t tid = loan->tracee.tid;
    remote_write(tid, saved->error_number_at, &saved->error_number, sizeof saved->error_number);
    remote_write(tid, saved->loader_error_at, &saved->loader_error, sizeof saved->loader_error);
}

void loan_take_loader_error(struct loan *loan, char *text, size_t size)
{
    struct {
        int number, returned;
        uint64_t object, message;
    } failure;
    uint64_t address = 0;
    pid_t tid = loan->tracee.tid;
    memset(text, 0, size);
    remote_read(tid, variable_at(loan, "__libc_dlerror_result"), &address, sizeof address);
    if (!address)
        return;
    snprintf(text, size, "out of memory");
    if (remote_read(tid, address, &failure, sizeof failure)) {
        for (size_t i = 0; i < size - 1 && remote_read(tid, failure.message + i, &text[i], 1);
             i++) {
            if (!text[i])
                break;
        }
    }
    /* The second call frees what the first has made. */
    for (int i = 0; i < 2; i++)
        loan_call(loan, image_address(loan->host->libc, "dlerror"), 0, 0, &(struct error){0});
}

static volatile sig_atomic_t out_of_patience;

static void lose_patience(int number)
{
    (void)number;
    out_of_patience = true;
    alarm(1); /* in case this came just before the wait */
}

/* The lock's holder may be waiting for this very thread, so the call is dropped if that is safe. */
static int give_up(struct loan *loan, struct error *error)
{
    struct tracee now = {.tid = loan->tracee.tid};
    ptrace(PTRACE_INTERRUPT, now.tid, NULL, NULL);
    if (tracee_await(&now, clock_now_ns() + NS_PER_S) == 0 &&
        loader_locks_only_awaited_by(loan->host, &now)) {
        loan->diversion.running = false;
        return error_set(error, -EBUSY,
                         "its dynamic loader stays locked; try again when it has finished loading");
    }
    loan->stranded = true;
    return error_set(error, -ETIMEDOUT,
                     "its thread %d is taking too long, and will finish by itself; try again",
                     now.tid);
}

int loan_call(struct loan *loan, uint64_t function, uint64_t first, uint64_t second,
              struct error *error)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = lose_patience}, NULL);
    out_of_patience = false;
    alarm(CALL_PATIENCE_S);
    int rc = diversion_call(&loan->diversion, function, LOAN_ARGUMENTS(first, second));
    while (rc == -EINTR && !out_of_patience)
        rc = diversion_wait(&loan->diversion);
    alarm(0);
    return rc == -EINTR    ? give_up(loan, error)
           : rc == -EFAULT ? error_set(error, rc, "a call in it faulted, and was undone")
           : rc < 0        ? error_set(error, rc, "it ended meanwhile")
                           : 0;
}

/* On a stack of our own, since the thread's may be nearly full. */
static int lend(struct search *search, struct error *error)
{
    struct loan *loan = &search->loan;
    long scratch = LOAN_SYSCALL(loan, mmap, 0, SCRATCH_SIZE, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (scratch < 0)
        return error_set(error, (int)scratch, "it cannot map memory: %s", strerror((int)-scratch));
    loan->data = (uint64_t)scratch + SCRATCH_SIZE - LOAN_DATA_SIZE;
    struct thread_variables saved;
    set_variables_aside(loan, &saved);
    int rc = diversion_use_stack(&loan->diversion, loan->data);
    rc = rc < 0 ? rc : search->use(loan, search->context, error);
    if (loan->stranded)
        return rc;
    put_variables_back(loan, &saved);
    if (diversion_use_stack(&loan->diversion, 0) == 0)
        LOAN_SYSCALL(loan, munmap, (uint64_t)scratch, SCRATCH_SIZE);
    return rc;
}

static int pass_over(const char *obstacle, struct error *error)
{
    return error_set(error, -EAGAIN,
                     "none of its threads came to a safe point (the last was %s); try again, or "
                     "start it with 'tapline run'",
                     obstacle);
}

static int use_if_safe(struct search *search, struct error *error)
{
    struct loan *loan = &search->loan;
    const char *obstacle = loan->tracee.job_stopped
                               ? "stopped by a signal"
                               : safe_point_obstacle(&search->points, &loan->tracee);
    if (obstacle)
        return pass_over(obstacle, error);
    int rc = diversion_begin(&loan->diversion, &loan->tracee, loan->host->code);
    if (rc == -ENOTSUP)
        return error_set(error, rc, "it uses a shadow stack; start it with 'tapline run'");
    if (rc == -ESTALE)
        return error_set(error, rc, "it has just run another program; try again");
    if (rc < 0)
        return pass_over("not able to make a call", error);
    rc = lend(search, error);
    if (!loan->stranded)
        diversion_end(&loan->diversion);
    return rc;
}

static int try_thread(struct search *search, pid_t tid, struct error *error)
{
    struct loan *loan = &search->loan;
    struct status status;
    status_read(tid, &status);
    char state = status_state(&status);
    if (state != 'R' && state != 'S')
        return state == 'D' ? pass_over("in an uninterruptible sleep", error) : -EAGAIN;
    if (state == 'S' && tracee_is_mid_transfer(tid))
        return pass_over("in the middle of a long write or read", error);

    int rc = tracee_seize(&loan->tracee, tid);
    if (rc == -EPERM)
        host_explain_denial(loan->host, tid, error);
    /* Even then it may only be ending, or be stopped for a heapshot. */
    if (rc < 0)
        return -EAGAIN;
    rc = tracee_await(&loan->tracee, search->deadline_ns + NS_PER_S);
    if (rc < 0)
        return rc == -ESRCH ? -EAGAIN
                            : error_set(error, rc, "its thread %d does not stop; try again", tid);
    loan->host->alive = tid;
    rc = use_if_safe(search, error);
    if (!loan->stranded)
        tracee_release(&loan->tracee);
    return rc;
}

static int try_threads(struct search *search, struct error *error)
{
    struct host *host = search->loan.host;
    int rc = loader_locks_await_turnover(host, search->deadline_ns, error);
    rc = rc < 0 ? rc : -EAGAIN;
    for (size_t i = 0; rc == -EAGAIN && i < host->tids.count; i++)
        rc = try_thread(search, *ARRAY_AT(&host->tids, pid_t, i), error);
    return rc;
}

int borrow_thread(struct host *host, uint64_t deadline_ns, loan_function *use, void *context,
                  struct error *error)
{
    struct search search = {
        .loan.host = host, .deadline_ns = deadline_ns, .use = use, .context = context};
    safe_points_init(&search.points, host);
    (void)pass_over("not running", error);
    /* If we were suspended, the thread would be too. */
    sigset_t suspending;
    sigset_t before;
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    sigprocmask(SIG_BLOCK, &suspending, &before);
    int rc;
    for (unsigned round = 0; (rc = try_threads(&search, error)) == -EAGAIN; round++) {
        if (clock_now_ns() >= deadline_ns)
            break;
        usleep(round < QUICK_ROUNDS ? 50 : 2000);
        if ((rc = host_refresh(host, error)) < 0)
            break;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return rc;
}
