/* The child that downloads. The library is loaded only here, so a system may do without it. */
#include "clients/symbols/download.h"
#include "common/io.h"
#include "common/macros.h"
#include "common/strings.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

/* From <elfutils/debuginfod.h>. With a length of 0, the build id is hexadecimal text. */
typedef int progress_function(void *client, long done, long total);
typedef void *begin_function(void);
typedef void set_progress_function(void *client, progress_function *progress);
typedef int find_function(void *client, const char *build_id, int length, char **path);
typedef const char *get_url_function(void *client);

/* The library's callback has no other way to it. */
static get_url_function *get_url;

static void tell(const struct download_news *news)
{
    if (io_write_all(STDOUT_FILENO, news, sizeof *news) < 0 || news->kind != DOWNLOAD_PROGRESS)
        _exit(0);
}

static int tell_progress(void *client, long done, long total)
{
    /* Until a server has answered, it counts its own rounds and not bytes. */
    if (!get_url(client))
        done = total = 0;
    tell(&(struct download_news){DOWNLOAD_PROGRESS, .done_bytes = (uint64_t)MAX(done, 0),
                                 .total_bytes = (uint64_t)MAX(total, 0)});
    return 0;
}

void download_serve(const char *build_id)
{
    io_close_from(STDERR_FILENO + 1);
    /* The parent keeps the time. */
    setenv("DEBUGINFOD_TIMEOUT", "0", true);
    unsetenv("DEBUGINFOD_MAXTIME");
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    begin_function *begin = library ? dlsym(library, "debuginfod_begin") : NULL;
    set_progress_function *watch = begin ? dlsym(library, "debuginfod_set_progressfn") : NULL;
    find_function *find = watch ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
    get_url = find ? dlsym(library, "debuginfod_get_url") : NULL;
    void *client = get_url ? begin() : NULL;
    struct download_news news = {.kind = DOWNLOAD_NO_LIBRARY};
    const char *text = "";
    if (client) {
        watch(client, tell_progress);
        char *path = NULL;
        int fd = find(client, build_id, 0, &path);
        news = (struct download_news){fd < 0 ? DOWNLOAD_FAILED : DOWNLOAD_DONE, .cause = -fd};
        text = path ?: text;
    } else {
        text = dlerror() ?: "it cannot start";
    }
    string_copy(news.text, sizeof news.text, text);
    tell(&news);
    _exit(0);
}
