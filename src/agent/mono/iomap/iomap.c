/*
 * Paths that fail here and would work on Windows. The runtime has no event for them, so once the
 * class is on, its own calls of libc come through here. No other module's calls do.
 */
#include "agent/mono/imports.h"
#include "agent/mono/iomap/windows_path.h"
#include "agent/mono/stacks/frames.h"
#include "agent/mono/tools.h"

#include <errno.h>
#include <fcntl.h>

static MonoProfilerHandle handle;

static void report(unsigned call, const char *text, size_t size)
{
    /* The runtime lets the collector run during system calls, but a walk must not overlap that. */
    void *frame;
    void *cookie = mono_threads_enter_gc_unsafe_region(&frame);
    struct thread *thread = managed_enter(CLASS_IOMAP);
    if (thread) {
        thread_emit_event(thread, &(struct event){.kind = EVENT_PATH_MISS,
                                                  .field = {frames_ask_runtime(thread), call},
                                                  .text = text,
                                                  .text_size = size});
        thread_leave();
    }
    mono_threads_exit_gc_unsafe_region(cookie, &frame);
}

__attribute__((noinline)) static void examine(unsigned call, const char *path, bool may_be_new)
{
    MANAGED_VISIT();
    struct host_state host = host_save();
    char text[2 * PATH_MAX];
    size_t length = strnlen(path, PATH_MAX - 1);
    char *match = text + length + 1;
    /* The class library asks for this in the wrong case on purpose, to test the file system. */
    if (!strstr(path, "/casesensitivetest") && windows_path_match(path, may_be_new, match)) {
        memcpy(text, path, length + 1);
        report(call, text, length + 1 + strlen(match));
    }
    host_restore(host);
}

/* A thread without a domain is not running the program, and has no stack to give. */
static void check(unsigned call, bool has_failed, const char *path, bool may_be_new)
{
    if (has_failed && errno == ENOENT && managed_mode() & CLASS_IOMAP && managed_live_domain())
        examine(call, path, may_be_new);
}

/*
 * Each function takes a path and at most two more words, which are passed on as they came. The
 * columns are its result, the result of a failure, and whether it would create the file.
 */
/* clang-format off */
#define PATH_CALLS(X)                                                                              \
    X(open,     int,     -1, second & O_CREAT)                                                     \
    X(open64,   int,     -1, second & O_CREAT)                                                     \
    X(mkdir,    int,     -1, true)                                                                 \
    X(opendir,  ssize_t,  0, false)                                                                \
    X(readlink, ssize_t, -1, false)                                                                \
    X(access,   int,     -1, false)                                                                \
    X(stat,     int,     -1, false)                                                                \
    X(stat64,   int,     -1, false)                                                                \
    X(lstat,    int,     -1, false)                                                                \
    X(lstat64,  int,     -1, false)                                                                \
    X(chdir,    int,     -1, false)                                                                \
    X(chmod,    int,     -1, false)                                                                \
    X(rmdir,    int,     -1, false)                                                                \
    X(unlink,   int,     -1, false)                                                                \
    X(utime,    int,     -1, false)                                                                \
    X(utimes,   int,     -1, false)
/* clang-format on */

#define DEFINE_HOOK(name, type, failure, creates)                                                  \
    static type (*real_##name)(const char *, uintptr_t, uintptr_t);                                \
    static type hook_##name(const char *path, uintptr_t second, uintptr_t third)                   \
    {                                                                                              \
        type result = real_##name(path, second, third);                                            \
        check(__COUNTER__, result == (failure), path, creates);                                    \
        return result;                                                                             \
    }
PATH_CALLS(DEFINE_HOOK)

/* These go from one path to another. */
#define MOVE_CALLS(X) X(rename) X(link)
#define DEFINE_MOVE_HOOK(name)                                                                     \
    static int (*real_##name)(const char *, const char *);                                         \
    static int hook_##name(const char *from, const char *to)                                       \
    {                                                                                              \
        int result = real_##name(from, to);                                                        \
        check(__COUNTER__, result < 0, from, false);                                               \
        check(__COUNTER__, result < 0, to, true);                                                  \
        return result;                                                                             \
    }
MOVE_CALLS(DEFINE_MOVE_HOOK)

/* What stands for stat and lstat in a runtime that was built for a glibc before 2.33. */
#define VERSIONED_CALLS(X) X(__xstat) X(__xstat64) X(__lxstat) X(__lxstat64)
#define DEFINE_VERSIONED_HOOK(name)                                                                \
    static int (*real_##name)(int, const char *, void *);                                          \
    static int hook_##name(int version, const char *path, void *status)                            \
    {                                                                                              \
        int result = real_##name(version, path, status);                                           \
        check(__COUNTER__, result < 0, path, false);                                               \
        return result;                                                                             \
    }
VERSIONED_CALLS(DEFINE_VERSIONED_HOOK)

#define IMPORT(name) {#name, (void *)hook_##name, (void **)&real_##name},
#define PATH_IMPORT(name, ...) IMPORT(name)
static const struct import imports[] = {PATH_CALLS(PATH_IMPORT) MOVE_CALLS(IMPORT)
                                            VERSIONED_CALLS(IMPORT)};

/* The hooks stay for good, since a thread may be inside one. The loader's lock guards these. */
static bool has_runtime;
static _Atomic bool has_library;

static int hook_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!has_runtime && imports_is_runtime(info))
        has_runtime = imports_replace(info, imports, ARRAY_SIZE(imports));
    else if (!has_library && strstr(info->dlpi_name, "libmono-native"))
        has_library = imports_replace(info, imports, ARRAY_SIZE(imports));
    return 0;
}

/* The class library's native half is loaded for a wrapper, which is compiled before it is called.
 */
static void on_compiled(MonoProfiler *unused, MonoMethod *method, MonoJitInfo *info)
{
    (void)unused, (void)method, (void)info;
    if (!has_library)
        dl_iterate_phdr(hook_module, NULL);
}

static void install(bool late)
{
    (void)late;
    tools_ensure_handle(&handle);
}

static void follow(uint32_t mode)
{
    bool wanted = mode & managed_mode() & CLASS_IOMAP;
    mono_profiler_set_jit_done_callback(handle, wanted ? on_compiled : NULL);
    if (wanted)
        on_compiled(NULL, NULL, NULL);
}

const struct managed_part managed_iomap_part = {.install = install, .follow = follow};
