#include "daemon/inspect/scan/lookups.h"

#include "daemon/symbols/naming.h"
#include "decode/profile/texts.h"

#include <semaphore.h>
#include <unistd.h>

struct job {
    struct work base;
    sem_t done;
    struct symbolizer *symbolizer;
    struct module_file *file;
    struct symbol_query query;
    struct symbol_answer answer;
};

struct module_file *lookups_open(const struct session *session, const struct profile *profile,
                                 const struct module_row *module)
{
    struct module_request request = {session->uid, module->key, module->head_size,
                                     texts_get(profile, module->path), -1};
    return symbolizer_open(session->daemon->symbolizer, &request);
}

static void look_up(struct work *base)
{
    struct job *job = (struct job *)base;
    symbolizer_look_up(job->symbolizer, job->file, &job->query, &job->answer);
    sem_post(&job->done);
}

struct symbol_answer lookups_ask(const struct session *session, struct module_file *file,
                                 struct symbol_query query)
{
    /* A thread of the program may be holding still while its callbacks are looked for. */
    file = naming_await_debug_file(session, file, query.question == SYMBOLS_CALLBACKS);
    struct job job = {
        {.run = look_up}, .symbolizer = session->daemon->symbolizer, file, .query = query};
    if (!file)
        return job.answer;
    sem_init(&job.done, false, 0);
    symbolizer_submit(job.symbolizer, &job.base);
    workers_begin_wait();
    TEMP_FAILURE_RETRY(sem_wait(&job.done));
    workers_end_wait();
    sem_destroy(&job.done);
    symbolizer_close(job.symbolizer, file);
    return job.answer;
}
