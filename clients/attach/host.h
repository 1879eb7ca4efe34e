/* The process to attach to, as far as it can be known without touching it. */
#ifndef CLIENTS_ATTACH_HOST_H
#define CLIENTS_ATTACH_HOST_H

#include "clients/attach/image.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/procfs/status.h"
#include "common/ptrace/diversion_x86_64.h"
#include "protocol/hook_plan.h"

#include <stdio.h>

/* How long to wait for anything in the process. */
#define HOST_PATIENCE_NS (3 * NS_PER_S)

struct host {
    pid_t pid;
    pid_t own_pid; /* as it knows itself, which differs in a container */
    pid_t alive;   /* a thread to look through, since the first may have ended */
    int pidfd;
    int lock;
    uint64_t search_ns; /* how long to look for a safe point; at first HOST_PATIENCE_NS */
    struct array tids, mappings;
    struct image *images, *libc, *loader;
    struct image *threads; /* libc, or before glibc 2.34 libpthread if that is loaded */
    struct diversion_code code;
    uint64_t continuation; /* as in a tracee */
    struct array restarts; /* see restarts.h */
    Elf64_Sym loader_state;
    uint64_t libc_storage; /* from the thread pointer */
    uint64_t program_inode;
    struct hook_plan *plan;             /* NULL until planning_examine has made one */
    const char *call_fatal_to_children; /* one that only following needs, and a filter forbids */
};

/*
 * Fails if it cannot be attached to. Messages here and in the rest of this folder are worded to
 * follow "cannot attach to PID: ". host_close is due either way.
 */
int host_open(struct host *host, pid_t pid, struct error *error);
void host_close(struct host *host);
/* Reads its threads and its map again. */
int host_refresh(struct host *host, struct error *error);

struct image *host_image_at(struct host *host, uint64_t address);
/* Whether an attach has put the agent in it or in an ancestor, and that agent's entry or 0. */
bool host_has_agent(struct host *host);
uint64_t host_agent_entry(struct host *host);
/* The key of the last attach that reached it, or 0. */
uint64_t host_attach_run(struct host *host);

/* Explains why the kernel would not let us trace `tid`. */
int host_explain_denial(const struct host *host, pid_t tid, struct error *error);

#endif
