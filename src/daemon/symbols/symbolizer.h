/*
 * The files of all sessions' modules, each open once, and the queue of jobs that read them. A file
 * and what was found in it stay for a while after its last use.
 */
#ifndef DAEMON_SYMBOLS_SYMBOLIZER_H
#define DAEMON_SYMBOLS_SYMBOLIZER_H

#include "daemon/daemon.h"
#include "protocol/debug_requests.h"
#include "protocol/symbol_reader.h"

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
/*
 * The same with debug files, which it copies. They serve even if the module's own file has changed
 * or is not at hand. NULL if descriptors or memory are short.
 */
struct module_file *symbolizer_open_with(struct symbolizer *symbolizer, uid_t uid,
                                         const struct debug_module *module,
                                         const struct debug_files *debug);
/* Valid until the file is closed. It has no build id. */
struct debug_module symbolizer_module(const struct module_file *file);
void symbolizer_close(struct symbolizer *symbolizer, struct module_file *file);
const char *symbolizer_path(const struct module_file *file);

/* As serial_submit. */
void symbolizer_submit(struct symbolizer *symbolizer, struct work *job);

enum symbolizer_outcome {
    SYMBOLIZER_DONE,
    SYMBOLIZER_NAMES_ONLY,
    SYMBOLIZER_FAILED,
    SYMBOLIZER_CHANGED
};

/* Only within a job. The answer is empty if the file has changed since it was opened. */
enum symbolizer_outcome symbolizer_look_up(struct symbolizer *symbolizer, struct module_file *file,
                                           const struct symbol_query *query,
                                           struct symbol_answer *out);

/* The resident memory of the process that reads symbols; 0 while there is none. */
uint64_t symbolizer_reader_rss(struct symbolizer *symbolizer);

extern const struct service symbolizer_service;

#endif
