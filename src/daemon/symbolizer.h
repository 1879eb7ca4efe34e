/*
 * The files of all sessions' modules, each open once, and the one thread that reads them, since
 * libdw is not thread-safe. A file and what was found in it stay for a while after its last use.
 */
#ifndef DAEMON_SYMBOLIZER_H
#define DAEMON_SYMBOLIZER_H

#include "daemon/daemon.h"
#include "decode/symbols/symbol_file.h"

struct module_file;

struct module_request {
    uid_t uid;
    uint64_t key, head_size;
    const char *path;
    int fd; /* taken; -1 if the agent sent none */
};

/* Retained. NULL if no file can be had that is sure to be the module's. */
struct module_file *symbolizer_open(struct symbolizer *symbolizer,
                                    const struct module_request *request);
void symbolizer_close(struct symbolizer *symbolizer, struct module_file *file);

struct symbolizer_job {
    void (*run)(struct symbolizer_job *job); /* on the symbolizer's thread; may free the job */
    struct symbolizer_job *prev, *next;
};

void symbolizer_submit(struct symbolizer *symbolizer, struct symbolizer_job *job);
/* Only within a job. NULL if the file has changed since it was opened, or is not ELF. */
struct symbol_file *symbolizer_read(struct module_file *file);

#endif
