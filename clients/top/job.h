/* Another command of tapline, run in the background so that the keys are answered meanwhile. */
#ifndef CLIENTS_TOP_JOB_H
#define CLIENTS_TOP_JOB_H

#include "common/array.h"
#include "common/error.h"

#include <sys/types.h>

struct job {
    pid_t pid; /* 0 if none is running */
    int fd;
    struct array output; /* standard output and error; a string once it has ended */
    bool failed;
};

/* `argv` starts with the command's name. It writes for a screen of `width` columns. */
int job_start(struct job *job, const char *const *argv, int width, struct error *error);
/* Reads what there is. Returns true once, when the job has ended. */
bool job_advance(struct job *job);
/* One that is still running goes on alone. */
void job_deinit(struct job *job);

#endif
