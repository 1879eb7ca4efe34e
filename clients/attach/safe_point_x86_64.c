/*
 * The allocator's locks do not name their owners, so the thread's stack is unwound. Much of libc
 * has no symbols, so a thread in libc is trusted only where it is known to be harmless.
 */
#include "clients/attach/safe_point.h"

#include "clients/attach/loader_locks.h"
#include "common/glibc/malloc.h"
#include "common/glibc/threads.h"
#include "common/macros.h"
#include "common/unwind/interrupted_x86_64.h"

#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

enum { MAX_DEPTH = 512, SIGNAL_FRAME_ROOM = 4096 };

static const char in_handler[] = "in a signal handler";

static const char *const locking_functions[] = {GLIBC_LOCKING_FUNCTIONS};
_Static_assert(ARRAY_SIZE(locking_functions) == SAFE_POINT_FUNCTIONS, "one symbol for each");

/* They hold no lock, but may make their call through other frames, as in glibc 2.41. */
static const char *const signal_functions[] = {"sigprocmask", "sigsuspend", "pause",
                                               "select",      "pselect",    "poll",
                                               "ppoll",       "epoll_wait", "epoll_pwait"};
_Static_assert(ARRAY_SIZE(signal_functions) == SAFE_POINT_SIGNAL_FUNCTIONS, "one symbol for each");

/* What a walk up the stack has found. */
struct findings {
    const struct safe_points *points;
    size_t depth;
    const char *obstacle;
    size_t libc_frames; /* before the first that is not libc's */
    bool is_leaf;       /* the innermost function has no frame of its own */
    bool in_mutex_lock, in_agent, has_own_malloc;
    bool may_be_in_own_malloc;
    size_t interrupted_depth; /* of the last frame that a signal has interrupted, or 0 */
    bool doubts_signal;       /* until the walk is past the libc frames from there on */
    bool signal_in_libc;      /* the outermost of those so far may hold a lock */
};

void safe_points_init(struct safe_points *points, struct host *host)
{
    *points = (struct safe_points){.host = host};
    points->agent = host_image_at(host, host_agent_entry(host));
    for (size_t i = 0; i < SAFE_POINT_FUNCTIONS; i++) {
        if (!image_find(host->libc, locking_functions[i], &points->locking[i]))
            points->locking[i].st_size = 0;
    }
    if (!image_find(host->threads, GLIBC_MUTEX_LOCK_SYMBOL, &points->mutex_lock))
        points->mutex_lock.st_size = 0;
    for (size_t i = 0; i < SAFE_POINT_SIGNAL_FUNCTIONS; i++) {
        if (!image_find(host->libc, signal_functions[i], &points->taking_signals[i]))
            points->taking_signals[i].st_size = 0;
    }
    /* Copies libc's tables now, and not while a thread waits. */
    image_rule(host->libc, host->code.sigreturn);
}

static bool is_within(const Elf64_Sym *function, uint64_t pc)
{
    return pc - function->st_value < function->st_size;
}

static bool is_libc(const struct host *host, const struct image *image)
{
    return image == host->libc || image == host->threads;
}

/* That can be told only if the plan has all of the allocator's code. */
static bool is_outside_allocator(const struct host *host, const struct image *image, uint64_t pc)
{
    const struct hook_plan *plan = host->plan;
    return image->inode == host->program_inode && plan && plan->has_symbols && plan->range_count &&
           !plan->missing[0] && !hook_plan_range_at(plan, pc - image->bias);
}

static void judge_frame(const struct safe_points *points, const struct image *image, uint64_t pc,
                        struct findings *findings)
{
    const struct host *host = points->host;
    if (image == host->loader) {
        findings->obstacle = "in the dynamic loader";
    } else if (is_libc(host, image)) {
        findings->in_mutex_lock |= is_within(&points->mutex_lock, pc);
        for (size_t i = 0; i < SAFE_POINT_FUNCTIONS; i++) {
            if (is_within(&points->locking[i], pc))
                findings->obstacle = "in the allocator, or in fork or exit";
        }
    } else if (image == points->agent) {
        findings->in_agent = true;
    } else if (image->has_malloc && (image->inode == host->program_inode || image->is_sanitizer)) {
        /* A sanitizer stands between the program and most of libc, so every wait is inside it. */
        findings->has_own_malloc = true;
        findings->may_be_in_own_malloc |= !is_outside_allocator(host, image, pc);
    } else if (image->has_malloc) {
        findings->obstacle = "in the allocator";
    }
}

/* The kernel leaves the pc after the instruction, or on it if the call is to be made again. */
static bool is_at_system_call(const struct host *host, uint64_t pc)
{
    static const uint8_t instruction[] = {0x0f, 0x05};
    uint8_t code[2 * sizeof instruction];
    return remote_read(host->alive, pc - sizeof instruction, code, sizeof code) &&
           (memcmp(code, instruction, sizeof instruction) == 0 ||
            memcmp(code + sizeof instruction, instruction, sizeof instruction) == 0);
}

/*
 * A child that is forked in a handler stays in it for life, as in PostgreSQL before 16. That is
 * harmless if the signal came in a system call that the program made itself.
 */
static void judge_interrupted(const struct image *image, uint64_t pc, size_t depth,
                              struct findings *findings)
{
    const struct safe_points *points = findings->points;
    bool in_libc = is_libc(points->host, image);
    bool is_innermost = depth == findings->interrupted_depth;
    if (is_innermost ? !in_libc || !is_at_system_call(points->host, pc)
                     : !in_libc && findings->signal_in_libc)
        findings->obstacle = in_handler;
    findings->signal_in_libc = !is_innermost;
    for (size_t i = 0; i < SAFE_POINT_SIGNAL_FUNCTIONS; i++)
        findings->signal_in_libc &= !is_within(&points->taking_signals[i], pc);
    findings->doubts_signal = in_libc;
}

static struct unwind_rule visit(void *context, uint64_t pc)
{
    struct findings *findings = context;
    struct host *host = findings->points->host;
    struct image *image = host_image_at(host, pc);
    size_t depth = findings->depth++;
    /* Code outside any module is generated, and no allocator calls that. */
    if (!image || depth == MAX_DEPTH)
        return (struct unwind_rule){.kind = UNWIND_END};
    judge_frame(findings->points, image, pc, findings);
    if (findings->doubts_signal)
        judge_interrupted(image, pc, depth, findings);
    findings->libc_frames += is_libc(host, image) && findings->libc_frames == depth;
    struct unwind_rule rule = image_rule(image, pc);
    findings->is_leaf |= !depth && rule.kind == UNWIND_FROM_SP && rule.cfa_offset == sizeof pc;
    if (rule.kind == UNWIND_SIGNAL) {
        findings->interrupted_depth = depth + 1;
        findings->doubts_signal = true;
    } else if (rule.kind >= UNWIND_END && is_libc(host, image) && !depth) {
        findings->obstacle = "in libc";
    }
    return findings->obstacle ? (struct unwind_rule){.kind = UNWIND_END} : rule;
}

static uint64_t load(void *context, uint64_t address)
{
    const struct findings *findings = context;
    uint64_t value;
    return remote_read(findings->points->host->alive, address, &value, sizeof value) ? value : 0;
}

/* A fiber's stack may be a small part of some heap, where a signal frame would hit a neighbour. */
static bool has_whole_stack(const struct host *host, const struct tracee *tracee)
{
    const struct user_regs_struct *registers = &tracee->registers;
    const struct remote_mapping *stack = remote_mapping_at(&host->mappings, registers->rsp);
    if (!stack || registers->rsp - stack->start < SIGNAL_FRAME_ROOM)
        return false;
    bool is_guarded = stack != host->mappings.items && stack[-1].end == stack->start &&
                      !stack[-1].readable && !stack[-1].inode;
    /* glibc puts a new thread's descriptor at the top of its stack. */
    bool is_threads_own = tracee->tid != host->pid && registers->fs_base > registers->rsp &&
                          registers->fs_base < stack->end;
    /* One of malloc's arenas follows the unused part of another, but is aligned to its size. */
    bool is_arena = stack->start % GLIBC_HEAP_SIZE == 0;
    return strcmp(stack->path, "[stack]") == 0 || is_threads_own || (is_guarded && !is_arena);
}

static bool waits_for_lock(const struct user_regs_struct *registers)
{
    return registers->orig_rax == SYS_futex && ((int)registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT;
}

/* Such a thread lacks the state that the sanitizer's malloc needs. It blocks even unused signals.
 */
static bool may_be_sanitizers_own(const struct host *host, pid_t tid)
{
    struct status status;
    return tid != host->pid && status_read(tid, &status) &&
           status_number(&status, "SigBlk", 16) >> (SIGSTKFLT - 1) & 1;
}

const char *safe_point_obstacle(const struct safe_points *points, const struct tracee *tracee)
{
    const struct user_regs_struct *registers = &tracee->registers;
    if (!has_whole_stack(points->host, tracee))
        return "on a stack that has no guard, or no room";
    struct findings findings = {.points = points};
    bool is_whole = unwind_interrupted(
        &(struct unwind_target){visit, load, NULL, &findings},
        (struct unwind_registers){registers->rip, registers->rsp, registers->rbp, registers->r10});
    if (findings.obstacle)
        return findings.obstacle;
    /* One that gcc links statically exports no name but those of libc. */
    if (findings.has_own_malloc && may_be_sanitizers_own(points->host, tracee->tid))
        return "perhaps its allocator's or sanitizer's own thread";
    if (loader_locks_held_by(points->host, tracee->tid))
        return "in the dynamic loader";

    bool is_blocked = tracee_is_blocked(tracee) || tracee->is_unfinished;
    if (findings.interrupted_depth &&
        (findings.doubts_signal || findings.has_own_malloc || !is_blocked))
        return in_handler;
    if (findings.has_own_malloc && (findings.may_be_in_own_malloc || !is_whole) &&
        (!is_blocked || waits_for_lock(registers)))
        return "busy in the program, which has its own allocator";
    if (is_blocked)
        return waits_for_lock(registers) && findings.libc_frames > 1 && !findings.in_mutex_lock
                   ? "waiting for one of libc's locks"
                   : NULL;
    if (findings.in_agent && host_image_at(points->host, registers->rip) == points->agent)
        return "in Tapline's agent";
    /* The likes of memcpy, and a system call that the program made itself. */
    bool is_plain =
        findings.libc_frames == 1 && (findings.is_leaf || (long)registers->orig_rax >= 0);
    return findings.libc_frames && !is_plain ? "in libc" : NULL;
}
