#include "daemon/sessions/answers.h"

#include "common/io.h"
#include "daemon/sessions/runs.h"
#include "decode/query/query.h"
#include "protocol/answers.h"
#include "protocol/json_shortage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zstd.h>

static int append(struct run *run, struct answer_header header, const char *text,
                  struct error *error)
{
    size_t room = ZSTD_compressBound(strlen(text) + 1);
    char *record = malloc(sizeof header + room);
    if (!record || ZSTD_isError(header.size = ZSTD_compress(record + sizeof header, room, text,
                                                            strlen(text) + 1, 1))) {
        free(record);
        return error_memory(error);
    }
    memcpy(record, &header, sizeof header);
    workers_lock(&run->writing);
    errno = run->answers_fd < 0
                ? 0
                : -io_write_all(run->answers_fd, record, sizeof header + header.size);
    int rc = errno ? error_system(error, "cannot keep its figures") : 0;
    pthread_mutex_unlock(&run->writing);
    free(record);
    return rc;
}

static int answer(struct run *run, struct profile *profile, const cJSON *question,
                  struct answer_header header, struct error *error)
{
    const struct query_method *method = query_find(json_text(question, "method", ""));
    if (!method)
        return error_set(error, -ENOSYS, "the daemon does not know the question");
    uint64_t shortages = json_shortages();
    cJSON *result = cJSON_CreateObject();
    int rc = query_ask(method, profile, json_get(question, "params"), error, result);
    char *text = rc < 0 ? NULL : cJSON_PrintUnformatted(result);
    cJSON_Delete(result);
    if (rc == 0)
        rc = text && json_shortages() == shortages ? append(run, header, text, error)
                                                   : error_memory(error);
    free(text);
    return rc;
}

void answers_write(struct session *session)
{
    struct run *run = session->run;
    if (!run || run->answers_fd < 0 || session->answered)
        return;
    session->answered = true;
    const cJSON *questions = run->options.questions;
    run_retain(run);
    session_settle(session);
    struct profile *profile = profile_copy(session->profile);
    session_unlock(session);
    struct error error;
    struct answer_header header = {.session = session->id};
    int rc = profile ? 0 : error_memory(&error);
    for (const cJSON *question = questions->child; question && rc == 0; question = question->next) {
        rc = answer(run, profile, question, header, &error);
        header.question++;
    }
    if (rc < 0)
        run_note_trouble(run, "s%" PRIu64 " cannot be judged: %.900s", session->id, error.message);
    atomic_fetch_add(&run->answered_sessions, 1);
    profile_destroy(profile);
    run_release(run);
    session_lock(session);
}
