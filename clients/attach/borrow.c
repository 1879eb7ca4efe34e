#include "clients/attach/borrow.h"

#include "clients/attach/loader_locks.h"
#include "clients/attach/restarts.h"
#include "clients/attach/safe_point.h"
#include "clients/attach/tracer_process.h"
#include "common/clock.h"
#include "common/glibc/loader.h"
#include "common/ptrace/unfinished_x86_64.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long what we have learned of the host's map and locks is taken to hold. */
#define FRESH_NS (20 * NS_PER_MS)

enum { BUSY_NAP_US = 20, IDLE_NAP_US = 5000, BUSY_PATIENCE_FACTOR = 4 };
enum { SCRATCH_SIZE = 256 * 1024, CALL_PATIENCE_S = 5, FRESH_TRIES = 32 };

/* The thread's own variables that the loader's functions change. */
struct thread_variables {
    uint64_t error_number_at, loader_error_at;
    int error_number;
    uint64_t loader_error;
};

struct search {
    struct borrowed_thread borrowed;
    struct safe_points points;
    uint64_t start_ns;
    borrow_function *use;
    void *context;
    uint64_t locks_turned_ns;
    unsigned tries_since_turn;
    bool doubts_locks;
    bool saw_running;
    bool was_unsafe; /* the thread that was tried last */
};

/* Where a thread-local variable of libc is, for the borrowed thread. */
static uint64_t variable_at(const struct borrowed_thread *borrowed, const char *name)
{
    Elf64_Sym symbol;
    return image_find(borrowed->host->libc, name, &symbol)
               ? borrowed->tracee.registers.fs_base + borrowed->host->libc_storage + symbol.st_value
               : 0;
}

static void set_variables_aside(const struct borrowed_thread *borrowed,
                                struct thread_variables *saved)
{
    pid_t tid = borrowed->tracee.tid;
    *saved =
        (struct thread_variables){.error_number_at = variable_at(borrowed, "errno"),
                                  .loader_error_at = variable_at(borrowed, GLIBC_DLERROR_SYMBOL)};
    remote_read(tid, saved->error_number_at, &saved->error_number, sizeof saved->error_number);
    remote_read(tid, saved->loader_error_at, &saved->loader_error, sizeof saved->loader_error);
    remote_write(tid, saved->loader_error_at, &(uint64_t){0}, sizeof(uint64_t));
}

static void put_variables_back(const struct borrowed_thread *borrowed,
                               const struct thread_variables *saved)
{
    pid_t tid = borrowed->tracee.tid;
    remote_write(tid, saved->error_number_at, &saved->error_number, sizeof saved->error_number);
    remote_write(tid, saved->loader_error_at, &saved->loader_error, sizeof saved->loader_error);
}

void borrow_take_loader_error(struct borrowed_thread *borrowed, char *text, size_t size)
{
    struct glibc_dlerror failure;
    uint64_t address = 0;
    pid_t tid = borrowed->tracee.tid;
    memset(text, 0, size);
    remote_read(tid, variable_at(borrowed, GLIBC_DLERROR_SYMBOL), &address, sizeof address);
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
        borrow_call(borrowed, image_address(borrowed->host->libc, "dlerror"), 0, 0, -1,
                    &(struct error){0});
}

int borrow_explain(long result, const char *what, struct error *error)
{
    return error_set(error, -EIO, "it cannot %s: %s%s", what, strerror((int)-result),
                     result == -EMFILE || result == -EFBIG ? "; raise its limit with prlimit" : "");
}

static volatile sig_atomic_t out_of_patience;

static void lose_patience(int number)
{
    (void)number;
    out_of_patience = true;
    alarm(1); /* in case this came just before the wait */
}

/* The lock's holder may be waiting for this very thread, so the call is dropped if that is safe. */
static int give_up(struct borrowed_thread *borrowed, struct error *error)
{
    struct tracee now;
    int rc = diversion_halt(&borrowed->diversion, borrowed->stack_bottom, &now);
    if (rc == -ESRCH)
        return error_set(error, rc, "it ended meanwhile");
    if (rc == 0 && loader_locks_only_awaited_by(borrowed->host, &now))
        return error_set(error, -EBUSY,
                         "its dynamic loader stays locked; try again when it has finished loading");
    borrowed->diversion.begun = false;
    return error_set(error, -ETIMEDOUT,
                     "its thread %d is taking too long, and will finish by itself; try again",
                     now.tid);
}

int borrow_call(struct borrowed_thread *borrowed, uint64_t function, uint64_t first,
                uint64_t second, int word_fd, struct error *error)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = lose_patience}, NULL);
    out_of_patience = false;
    alarm(CALL_PATIENCE_S);
    int rc = diversion_call_freely(&borrowed->diversion, function, BORROW_ARGUMENTS(first, second),
                                   word_fd);
    while (rc == -EINTR && !out_of_patience)
        rc = diversion_wait(&borrowed->diversion);
    alarm(0);
    /* The program may have closed the socket under a call that has yet to finish. */
    if (rc == 0 && word_fd >= 0 && recv(word_fd, &(char){0}, 1, MSG_DONTWAIT) != 1)
        rc = -EINTR;
    if (rc == 0 && word_fd >= 0)
        rc = diversion_halt(&borrowed->diversion, borrowed->stack_bottom, &(struct tracee){0});
    return rc == -EINTR    ? give_up(borrowed, error)
           : rc == -EFAULT ? error_set(error, rc, "a call in it faulted, and was given up")
           : rc == -ESRCH  ? error_set(error, rc, "it ended meanwhile")
           : rc < 0        ? error_set(error, rc, "its thread did not wait for us; try again")
                           : 0;
}

/* On a stack of our own, since the thread's may be nearly full. */
static int lend(struct search *search, struct error *error)
{
    struct borrowed_thread *borrowed = &search->borrowed;
    long scratch = BORROW_SYSCALL(borrowed, mmap, 0, SCRATCH_SIZE, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (scratch < 0)
        return error_set(error, (int)scratch, "it cannot map memory: %s", strerror((int)-scratch));
    borrowed->stack_bottom = (uint64_t)scratch;
    borrowed->data = (uint64_t)scratch + SCRATCH_SIZE - BORROW_DATA_SIZE;
    struct thread_variables saved;
    set_variables_aside(borrowed, &saved);
    int rc = diversion_use_stack(&borrowed->diversion, borrowed->data);
    rc = rc < 0 ? rc : search->use(borrowed, search->context, error);
    if (!borrowed->diversion.begun)
        return rc;
    put_variables_back(borrowed, &saved);
    if (diversion_use_stack(&borrowed->diversion, 0) == 0)
        BORROW_SYSCALL(borrowed, munmap, (uint64_t)scratch, SCRATCH_SIZE);
    return rc;
}

static int pass_over(const char *obstacle, struct error *error)
{
    return error_set(error, -EAGAIN,
                     "none of its threads came to a safe point (the last was %s); try again, or "
                     "start it with 'tapline run'",
                     obstacle);
}

/* Tries count too, since on an overloaded machine a single one outlasts the time. */
static bool trusts_locks(const struct search *search)
{
    return search->tries_since_turn < FRESH_TRIES ||
           clock_now_ns() - search->locks_turned_ns < FRESH_NS;
}

static int use_if_safe(struct search *search, struct error *error)
{
    struct borrowed_thread *borrowed = &search->borrowed;
    const char *obstacle = borrowed->tracee.job_stopped
                               ? "stopped by a signal"
                               : safe_point_obstacle(&search->points, &borrowed->tracee);
    if ((search->was_unsafe = obstacle))
        return pass_over(obstacle, error);
    search->doubts_locks = !trusts_locks(search) && loader_locks_are_held(borrowed->host);
    if (search->doubts_locks)
        return pass_over("behind another in the dynamic loader", error);
    int rc = diversion_begin(&borrowed->diversion, &borrowed->tracee, borrowed->host->code);
    if (rc == -ENOTSUP)
        return error_set(error, rc, "it uses a shadow stack; start it with 'tapline run'");
    if (rc == -ESTALE)
        return error_set(error, rc, "it has just run another program; try again");
    if (rc < 0)
        return pass_over("not able to make a call", error);
    rc = lend(search, error);
    struct host *host = borrowed->host;
    if (!host->continuation)
        host->continuation = unfinished_find_code(borrowed->tracee.tid, &host->mappings);
    if (diversion_end(&borrowed->diversion))
        tracee_set_continuation(&borrowed->tracee, host->continuation);
    return rc;
}

/* What can be told without a stop, which would restart its wait. Errs towards NULL. */
static const char *obstacle_in_sleep(const struct search *search, pid_t tid)
{
    struct task_stop stop;
    if (task_read_stop((struct task){tid, tid}, &stop) <= 0)
        return NULL;
    struct tracee guess = {tid, .registers = {.orig_rax = (uint64_t)stop.call,
                                              .rax = (uint64_t)-RESTART_NO_HANDLER,
                                              .rip = stop.pc,
                                              .rsp = stop.sp,
                                              .fs_base = stop.sp + 1}};
    return unfinished_may_be_timed(tid, &stop) ? safe_point_obstacle(&search->points, &guess)
                                               : NULL;
}

static int try_thread(struct search *search, pid_t tid, struct error *error)
{
    struct borrowed_thread *borrowed = &search->borrowed;
    struct status status;
    status_read(tid, &status);
    char state = status_state(&status);
    search->saw_running |= state == 'R';
    if (state != 'R' && state != 'S')
        return state == 'D' ? pass_over("in an uninterruptible sleep", error) : -EAGAIN;
    /* Without the agent, the call would suffer if the attach failed. */
    bool is_exposed = state == 'S' && !borrowed->host->continuation;
    if (is_exposed && tracee_is_mid_transfer(tid))
        return pass_over("in the middle of a long write or read", error);
    const char *obstacle = is_exposed ? obstacle_in_sleep(search, tid) : NULL;
    if (obstacle)
        return pass_over(obstacle, error);
    const struct restart *earlier = restarts_observe(borrowed->host, tid, &borrowed->tracee);
    if (earlier && earlier->is_unsafe)
        return -EAGAIN;

    int rc = tracee_seize(&borrowed->tracee);
    if (rc == -EPERM)
        host_explain_denial(borrowed->host, tid, error);
    /* Even then it may only be ending, or be stopped for a heapshot. */
    if (rc < 0)
        return -EAGAIN;
    rc = tracee_await(&borrowed->tracee, clock_now_ns() + HOST_PATIENCE_NS);
    if (rc < 0)
        return rc == -ESRCH ? -EAGAIN
                            : error_set(error, rc, "its thread %d does not stop; try again", tid);
    borrowed->host->alive = tid;
    rc = use_if_safe(search, error);
    struct restart restart = restart_of(&borrowed->tracee);
    restart.is_unsafe = search->was_unsafe;
    restarts_add(borrowed->host, restart);
    tracee_release(&borrowed->tracee);
    return rc;
}

static bool is_running(const struct host *host)
{
    ARRAY_EACH (&host->tids, const pid_t, tid) {
        struct status status;
        status_read(*tid, &status);
        if (status_state(&status) == 'R')
            return true;
    }
    return false;
}

static int try_threads(struct search *search, struct error *error)
{
    struct host *host = search->borrowed.host;
    int rc = -EAGAIN;
    search->saw_running = false;
    for (size_t i = 0; rc == -EAGAIN && i < host->tids.count; i++) {
        if (search->doubts_locks) {
            if (loader_locks_await_turnover(host, clock_now_ns() + HOST_PATIENCE_NS, error) < 0)
                return (search->saw_running = is_running(host)) ? -EAGAIN : -EBUSY;
            search->locks_turned_ns = clock_now_ns();
            search->tries_since_turn = 0;
            search->doubts_locks = false;
        }
        rc = try_thread(search, *ARRAY_AT(&host->tids, pid_t, i), error);
        search->tries_since_turn++;
    }
    return rc;
}

static bool has_hope(const struct search *search)
{
    return !tracer_process_is_orphan() &&
           clock_now_ns() - search->start_ns <
               search->borrowed.host->search_ns * (search->saw_running ? BUSY_PATIENCE_FACTOR : 1);
}

static int search_until_deadline(struct search *search, struct error *error)
{
    int rc;
    uint64_t refreshed_ns = clock_now_ns();
    while ((rc = try_threads(search, error)) == -EAGAIN && has_hope(search)) {
        /* A running thread is somewhere else each time. Those that sleep are left in peace. */
        usleep(search->saw_running ? BUSY_NAP_US : IDLE_NAP_US);
        if (clock_now_ns() - refreshed_ns < FRESH_NS)
            continue;
        if ((rc = host_refresh(search->borrowed.host, error)) < 0)
            break;
        refreshed_ns = clock_now_ns();
    }
    return rc;
}

int borrow_thread(struct host *host, borrow_function *use, void *context, struct error *error)
{
    struct search search = {.borrowed.host = host,
                            .start_ns = clock_now_ns(),
                            .use = use,
                            .context = context,
                            .doubts_locks = true};
    host->continuation = unfinished_find_code(host->alive, &host->mappings);
    safe_points_init(&search.points, host);
    (void)pass_over("not running", error);
    /* If we were suspended, the thread would be too. */
    sigset_t suspending;
    sigset_t before;
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    sigprocmask(SIG_BLOCK, &suspending, &before);
    int rc = search_until_deadline(&search, error);
    restarts_undo(host);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return rc;
}
