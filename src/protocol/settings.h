/* How an agent is to profile. It travels in one environment variable. No allocation. */
#ifndef PROTOCOL_SETTINGS_H
#define PROTOCOL_SETTINGS_H

#include "protocol/address.h"

#include <stddef.h>
#include <stdint.h>

#define SETTINGS_VARIABLE "TAPLINE_AGENT"
/* The loader splits LD_PRELOAD at the first two, and expands words such as $LIB in it. */
#define PRELOAD_SPECIALS " :$"

enum { SETTINGS_MAX_MONO = 512, SETTINGS_MAX_TEXT = 1024, SETTINGS_ALL_PPM = 1000000 };

struct settings {
    uint64_t mode; /* classes and MODE_ bits to start with */
    uint64_t sample_bytes;
    uint64_t cpu_hz;
    uint64_t wall; /* whether time off the processor is sampled too */
    uint64_t max_stall_ms;
    uint64_t max_stall_ppm; /* the share of the time that may go to waiting for the daemon */
    uint64_t patient;       /* as in TAPLINE_DEBUG */
    uint64_t run;           /* the run's key; 0 for an agent loaded by hand */
    uint64_t root_pid;      /* the process that the user named */
    uint64_t children;      /* whether its descendants are profiled too */
    uint64_t hidden;        /* the program dropped our variables, so it should not see them again */
    uint64_t attached;      /* the run is an attach, so a detach may end the session */
    uint64_t since_attach;  /* this program was running by then; it does not pass an exec */
    uint64_t agent_key;     /* after an attach: identifies the agent's file */
    uint64_t loader_key;    /* and a dynamic loader that the agent works with */
    uint64_t exit_scan;     /* which processes wait at exit for a scan of their heaps */
    uint64_t judges_rss;    /* a gate needs the peak RSS of even the briefest process */
    uint64_t has_symbols;   /* by --symbols, so any program may turn out to have an allocator */
    uint64_t daemon_pid;    /* gets leave to trace them */
    uint64_t daemon_uid;    /* a later daemon has to be this user's too */
    uint64_t own_tracer;    /* what the process `traced_pid` has given to PR_SET_PTRACER */
    uint64_t traced_pid;
    /* An inherited socket to the daemon, which still works after a chroot or change of user. */
    uint64_t hello_fd;
    uint64_t hello_cookie;
    uint64_t client_pid, page_fd, page_inode; /* where else the run's page can be opened */
    char mono[SETTINGS_MAX_MONO];             /* options for that runtime, with no comma in them */
    char socket[ADDRESS_MAX_PATH];            /* the way in when the hello socket has been closed */
};

/* The defaults, with the choices that depend on this machine and on TAPLINE_DEBUG. */
void settings_init(struct settings *settings);
void settings_format(const struct settings *settings, char text[SETTINGS_MAX_TEXT]);
/* Leaves alone whatever the text does not name. */
void settings_parse(const char *text, struct settings *settings);
/* Only the key of the run; 0 if the text names none. */
uint64_t settings_parse_run(const char *text);

/* Whether the list in TAPLINE_DEBUG has this word. */
bool settings_debug(const char *word);

#endif
