#include "decode/query/board.h"

#include "common/clock.h"
#include "decode/profile/process.h"
#include "decode/query/session.h"

/* A rate over less time than this would be mostly noise. */
#define MIN_RATE_SPAN_NS (100 * NS_PER_MS)

int board_advance(struct board *board, struct profile *profile, struct error *error)
{
    struct query query;
    int rc = query_init(&query, profile, NULL, error);
    if (rc < 0) {
        profile_destroy(profile);
        return rc;
    }
    query_deinit(&board->query);
    bool is_too_soon =
        board->now &&
        profile->process->row.time_ns - board->now->process->row.time_ns < MIN_RATE_SPAN_NS;
    profile_destroy(is_too_soon ? board->now : board->before);
    *board = (struct board){profile, is_too_soon ? board->before : board->now, board->mark, query};
    return 0;
}

int board_set_mark(struct board *board, struct error *error)
{
    if (board->now->process->row.state != STATE_RUNNING)
        return 0;
    profile_destroy(board->mark);
    board->mark = profile_copy_lean(board->now);
    return board->mark ? 0 : error_memory(error);
}

void board_deinit(struct board *board)
{
    query_deinit(&board->query);
    profile_destroy(board->now);
    profile_destroy(board->before);
    profile_destroy(board->mark);
    *board = (struct board){0};
}

static cJSON *answer(struct query *query, const cJSON *question)
{
    struct error error;
    cJSON *result = cJSON_CreateObject();
    const struct query_method *method = query_find(question->string);
    int rc = method ? query_set_params(query, question, &error)
                    : error_set(&error, -ENOSYS, "there is no query '%.100s'", question->string);
    rc = rc < 0 ? rc : method->answer(query, &error, result);
    rc = rc == 0 && query->out_of_memory ? error_memory(&error) : rc;
    if (rc == 0)
        return result;
    cJSON_Delete(result);
    result = cJSON_CreateObject();
    json_add_text(result, "error", error.message);
    return result;
}

void board_answer(struct board *board, const cJSON *queries, cJSON *out)
{
    /* The last moment of an ended session says little, so its rates are those of the whole run. */
    board->query.before = board->now->process->row.state == STATE_RUNNING ? board->before : NULL;
    board->query.mark = board->mark;
    session_describe(board->now, json_add_object(out, "session"));
    json_add_u64(out, "mark_ns", board->mark ? board->mark->process->row.time_ns : JSON_UNKNOWN);
    const cJSON *question;
    cJSON_ArrayForEach (question, queries) {
        cJSON *result = answer(&board->query, question);
        if (!cJSON_AddItemToObject(out, question->string, result))
            cJSON_Delete(result);
    }
}
