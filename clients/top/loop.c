#include "clients/top/loop.h"

#include "clients/cli/command.h"
#include "clients/top/header.h"
#include "clients/top/keys.h"
#include "clients/top/terminal.h"
#include "clients/top/views.h"
#include "common/clock.h"
#include "common/io.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INTERVAL_MS = 400, RETRY_MS = 200, PATIENCE_MS = 40, MESSAGE_S = 5, PLAIN_HEIGHT = 28 };

/* The latest request. Another goes out when what is needed differs from it. */
struct request {
    char *text;
    char *question; /* of a view that asks once, if this has it */
    uint64_t page;  /* the serial of the page that it has questions for, or 0 */
    bool lists_sessions;
    uint64_t sent_ns;
};

static void request_deinit(struct request *request)
{
    free(request->text);
    free(request->question);
    *request = (struct request){0};
}

static uint64_t age_ms(const struct request *request)
{
    return (clock_now_ns() - request->sent_ns) / NS_PER_MS;
}

static void draw_tabs(struct top *top, int y)
{
    struct pen pen = canvas_pen(&top->canvas, y);
    const struct page *page = top_page(top);
    int width = 0;
    for (size_t i = 0; i < top->tab_count; i++)
        width += (int)strlen(top->tabs[i].tab->name) + 4;
    for (size_t i = 0; top->session && i < top->tab_count; i++) {
        bool is_chosen = i == top->tab;
        if (!is_chosen && (top->opened_count || top->is_plain))
            continue;
        pen.click = (struct press){PRESS_TAB, i};
        pen_write(&pen, is_chosen ? STYLE_SELECTED : STYLE_FAINT,
                  width > pen.end ? "%zu " : " %zu ", i + 1);
        pen_write(&pen, is_chosen ? STYLE_SELECTED : STYLE_PLAIN, "%s ", top->tabs[i].tab->name);
    }
    pen.click = (struct press){PRESS_ESCAPE, 0};
    if (page->title[0])
        pen_write(&pen, STYLE_STRONG, "%s%s", top->session ? " > " : "", page->title);
    if (page->filter[0])
        pen_write(&pen, STYLE_NOTICE, " /%s", page->filter);
}

static bool draw(struct top *top, int width, int height)
{
    if (!canvas_reset(&top->canvas, width, height))
        return false;
    struct page *page = top_page(top);
    page->selected = NULL;
    int y = header_draw(top, !page->view->is_tall);
    draw_tabs(top, y++);
    if (y < height - 2)
        page->view->draw(top, page, (struct area){y, height - y - 1});
    if (!top->is_plain)
        keys_draw_bar(top, height - 1);
    return true;
}

static void add_queries(struct top *top, cJSON *queries, struct request *request)
{
    const struct page *page = top_page(top);
    if (page->view->ask && top->session) {
        page->view->ask(top, page, queries);
        request->page = page->serial;
    }
    if (request->page && page->view->asks_once) {
        request->question = cJSON_PrintUnformatted(queries);
        if (request->question && page->answered && strcmp(request->question, page->answered) == 0) {
            while (queries->child)
                cJSON_DeleteItemFromArray(queries, 0);
            request_deinit(request);
        }
    }
    header_ask(queries);
}

/* The program under `run` is followed through exec, and so is one that was seen to run. */
static void follow_exec(struct top *top, bool was_running)
{
    if (json_flag(top->session, "replaced") && (was_running || top->follows)) {
        top->follows = true;
        snprintf(top->target, sizeof top->target, "%" PRIu64, json_u64(top->session, "pid", 0));
    }
}

static bool needs_polling(const struct top *top, const struct request *request)
{
    return !top->feed.is_file && (request->lists_sessions || top->trouble[0] || !top->session ||
                                  (top->follows && json_flag(top->session, "replaced")));
}

static void send_request(struct top *top, struct request *last)
{
    const struct page *page = top_page(top);
    bool is_due = age_ms(last) >= (last->lists_sessions ? 2 * INTERVAL_MS : RETRY_MS);
    if (feed_is_away(&top->feed) && is_due) {
        request_deinit(last);
        last->sent_ns = clock_now_ns();
        feed_reconnect(&top->feed);
    }
    if (top->feed.waiting || feed_is_away(&top->feed))
        return;

    struct request request = {.lists_sessions = page->view == &sessions_view};
    cJSON *params = cJSON_CreateObject();
    if (request.lists_sessions) {
        request.page = page->serial;
    } else {
        json_add_text(params, "target", top->target[0] ? top->target : NULL);
        json_add_u64(params, "interval_ms", INTERVAL_MS);
        json_add_flag(params, "paused", top->paused || top->is_plain);
        add_queries(top, json_add_object(params, "queries"), &request);
        /* While paused, any view may yet be asked of this moment. */
        json_add_flag(params, "lean",
                      !top->paused && !top->is_plain &&
                          !(request.page && page->view->reads_heapshots));
    }
    request.text = cJSON_PrintUnformatted(params);
    bool marks = !request.lists_sessions && !top->is_plain &&
                 (top->wants_mark || !top->session || json_flag(top->session, "replaced"));
    if (!request.text || !last->text || strcmp(request.text, last->text) != 0 ||
        request.page != last->page || (marks && top->wants_mark) ||
        (is_due && needs_polling(top, last))) {
        if (marks)
            json_add_flag(params, "mark", true);
        top->wants_mark &= !marks;
        feed_ask(&top->feed, request.lists_sessions ? "ps" : "subscribe", params);
        request_deinit(last);
        *last = request;
        last->sent_ns = clock_now_ns();
    } else {
        request_deinit(&request);
    }
    cJSON_Delete(params);
}

/* Returns whether anything came. */
static bool take_answer(struct top *top, const struct request *request)
{
    cJSON *answer = feed_take(&top->feed);
    if (!answer)
        return false;
    const char *trouble = json_text(answer, "error", "");
    /* A program that has only just started has no session yet. */
    bool is_early = top->parent && !top->session && !request->lists_sessions &&
                    json_u64(json_get(answer, "session"), "ppid", 0) != (uint64_t)top->parent;
    snprintf(top->trouble, sizeof top->trouble, "%s",
             is_early ? "Waiting for the program to load the agent..." : trouble);
    /* While the sessions are listed, updates go on for one that the user may just have left. */
    if (json_get(answer, "session") && !is_early && (top->session || !request->lists_sessions)) {
        bool was_running = top_is_running(top);
        top_take_header(top, answer);
        follow_exec(top, was_running);
    }
    struct page *page = top_page(top);
    if (*trouble || page->serial != request->page ||
        request->lists_sessions != !!json_get(answer, "sessions")) {
        cJSON_Delete(answer);
        return true;
    }
    cJSON_Delete(page->answer);
    free(page->answered);
    page->answer = answer;
    page->selected = NULL;
    page->answered = request->question ? strdup(request->question) : NULL;
    return true;
}

static int fetch(struct top *top, struct request *request, struct error *error)
{
    send_request(top, request);
    while (!take_answer(top, request) && top->feed.waiting)
        io_readable(top->feed.client.fd, -1);
    if (feed_is_away(&top->feed))
        return error_set(error, -EIO, "the daemon went away");
    return top->trouble[0] ? error_set(error, -EIO, "%s", top->trouble) : 0;
}

int loop_fetch(struct top *top, struct error *error)
{
    struct request request = {0};
    int rc = fetch(top, &request, error);
    request_deinit(&request);
    return rc;
}

int loop_print(struct top *top, FILE *out, struct error *error)
{
    int width = (int)command_text(out).width;
    struct request request = {0};
    int rc = draw(top, width, PLAIN_HEIGHT) ? fetch(top, &request, error) : error_memory(error);
    request_deinit(&request);
    if (rc < 0)
        return rc;
    if (!json_flag(top->options, "json")) {
        if (!draw(top, width, PLAIN_HEIGHT))
            return error_memory(error);
        canvas_print(&top->canvas, out);
        return 0;
    }
    cJSON *answer = top_page(top)->answer;
    cJSON_AddItemReferenceToObject(answer, "session", top->session);
    cJSON_AddItemReferenceToObject(answer, "overview", top->overview);
    char *text = cJSON_PrintUnformatted(answer);
    if (text)
        fprintf(out, "%s\n", text);
    free(text);
    return text ? 0 : error_memory(error);
}

static bool redraw(struct top *top)
{
    if (!top->message_is_bad && !top->job.pid &&
        clock_now_ns() - top->message_ns > MESSAGE_S * NS_PER_S)
        top->message[0] = '\0';
    int width;
    int height;
    terminal_size(&width, &height);
    return draw(top, width, height);
}

static int timeout_ms(struct top *top, const struct request *request)
{
    if (top->feed.reply)
        return 0;
    bool polls = feed_is_away(&top->feed) || needs_polling(top, request) ||
                 top_page(top)->view == &output_view || (top->message[0] && !top->message_is_bad);
    return polls ? RETRY_MS : -1;
}

int loop_run(struct top *top, int fd, struct error *error)
{
    int rc = terminal_open(fd, error);
    if (rc < 0)
        return rc;
    struct request request = {0};
    while (!top->quitting && redraw(top)) {
        send_request(top, &request);
        /* An answer that is about to come is worth the wait: the page would be blank till then. */
        bool is_near = top->feed.reply || (top->feed.waiting && age_ms(&request) < PATIENCE_MS);
        if (!is_near)
            terminal_show(&top->canvas);
        struct pollfd fds[] = {
            {0}, {top->feed.client.fd, POLLIN, 0}, {top->job.pid ? top->job.fd : -1, POLLIN, 0}};
        int wait_ms = is_near && !top->feed.reply ? PATIENCE_MS : timeout_ms(top, &request);
        top->quitting = !terminal_wait(fds, ARRAY_SIZE(fds), wait_ms);
        top_advance_job(top);
        /* A key acts on the page as it is drawn, so each needs the last one's outcome laid out. */
        for (struct press press; !top->quitting && terminal_read(&top->canvas, &press);) {
            keys_press(top, press);
            redraw(top);
        }
        take_answer(top, &request);
    }
    request_deinit(&request);
    terminal_close();
    return top->quitting ? 0 : error_memory(error);
}
