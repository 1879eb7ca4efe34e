/* Chooses the methods that the JIT gives counters, and when those are read. */
#include "agent/core/modules/dynsym.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/mutex.h"
#include "agent/mono/code/calls.h"
#include "agent/mono/code/entries.h"
#include "agent/mono/code/references.h"
#include "agent/mono/code/statements.h"
#include "agent/mono/startup.h"
#include "agent/mono/switches.h"
#include "agent/mono/tools.h"
#include "common/clock.h"
#include "common/strings.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

/* Readings that nobody asked for take at most this part of the time. */
enum { DUTY_DIVISOR = 50 };

#define FINALIZER_PATIENCE_NS (2 * NS_PER_S)

/* In an image without symbols, the JIT finds the statements of every method by itself. */
enum { IMAGE_CHOSEN = 1, IMAGE_WITHOUT_SYMBOLS };

static MonoProfilerHandle handle;
static PER_IMAGE bool is_counting;
static PER_IMAGE _Atomic bool is_due;
static PER_IMAGE _Atomic uint64_t next_reading_ns;

/* Under the definitions lock. */
static PER_IMAGE struct map chosen_images;
static PER_IMAGE struct array unlisted_images;
static PER_IMAGE struct array
    codes; /* struct counted_code, by serial - 1; unloaded ones are empty */
static PER_IMAGE struct map serials; /* by method */
static PER_IMAGE struct map offered; /* methods that the JIT has asked about */

/* Keeps the runtime from freeing what is being read. Recursive, since reading may load code. */
static struct mutex reading;
static THREAD_LOCAL unsigned reading_depth;

/* The holder calls the runtime, so whoever waits must not hold up a collection. */
static void lock_reading(void)
{
    if (reading_depth++ == 0)
        mutex_lock(&reading);
}

static void unlock_reading(void)
{
    if (--reading_depth == 0)
        mutex_unlock(&reading);
}

static uint64_t look_up(const struct map *map, const void *key)
{
    definitions_lock();
    uint64_t value = map_get(map, (uintptr_t)key);
    definitions_unlock();
    return value;
}

/* The serial is 0 if there is no such code, and the method NULL once it is unloaded. */
static struct counted_code code_numbered(uint64_t serial)
{
    definitions_lock();
    struct counted_code code = {0};
    if (serial - 1 < codes.count)
        code = *ARRAY_AT(&codes, struct counted_code, serial - 1);
    definitions_unlock();
    return code;
}

static MonoImage *image_of(MonoMethod *method)
{
    return mono_class_get_image(mono_method_get_class(method));
}

static bool is_chosen(MonoMethod *method)
{
    return mono_method_get_token(method) && look_up(&chosen_images, image_of(method));
}

static bool is_wanted(MonoImage *image)
{
    if (!*managed_options.cover)
        return !references_is_monos_own(image);
    char text[PATH_MAX];
    for (const char *rest = managed_options.cover; *rest; rest += strlen(text) + 1) {
        snprintf(text, sizeof text, "%.*s", (int)strcspn(rest, ";"), rest);
        if (fnmatch(text, mono_image_get_name(image), FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

/*
 * The JIT inlines nothing into a counted method but the wrappers for a MarshalByRefObject's fields.
 * It then replaces the method's counters by the wrapper's few, and writes beyond their end.
 */
static void stop_inlining(void)
{
    /* The runtime starts again from its defaults, so the user's choices are repeated. */
    static char choices[SWITCHES_MAX_TEXT];
    if (*choices)
        return;
    STRING_APPEND(choices, "", "-O=inline");
    switches_find("-O", choices);
    switches_find("--optimize", choices);
    STRING_APPEND(choices, ",", "-inline");
    mono_jit_parse_options(1, (char *[]){choices});
}

static void on_assembly(MonoProfiler *unused, MonoAssembly *assembly)
{
    (void)unused;
    MANAGED_VISIT();
    /* The first is the core library, before anything is compiled. */
    stop_inlining();
    MonoImage *image = mono_assembly_get_image(assembly);
    if (mono_image_is_dynamic(image) || !is_wanted(image))
        return;
    definitions_lock();
    if (!map_put(&chosen_images, (uintptr_t)image, IMAGE_CHOSEN) ||
        !array_append(&unlisted_images, sizeof(void *), &image, 1))
        atomic_fetch_add(&agent_control->lost_events, 1);
    definitions_unlock();
}

static void note_offer(MonoMethod *method)
{
    MANAGED_VISIT();
    definitions_lock();
    map_put(&offered, (uintptr_t)method, 1);
    definitions_unlock();
    /* The runtime is about to replace the counters that another domain has been using. */
    struct counted_code code = code_numbered(look_up(&serials, method));
    if (code.method && code.domain != mono_domain_get())
        statements_read(handle, code);
}

static mono_bool choose(MonoProfiler *unused, MonoMethod *method)
{
    (void)unused;
    bool chosen = managed_begin_visit() && is_chosen(method);
    managed_end_visit(NULL);
    if (chosen)
        note_offer(method);
    return chosen;
}

static bool lacks_counters(MonoMethod *method)
{
    return is_chosen(method) && look_up(&chosen_images, image_of(method)) == IMAGE_CHOSEN &&
           !mono_use_interpreter && !statements_exist(handle, method);
}

static MonoProfilerCallInstrumentationFlags choose_entry(MonoProfiler *unused, MonoMethod *method)
{
    (void)unused;
    /* The runtime asks again whenever an exception passes through the method. */
    if (managed_begin_visit() && !look_up(&serials, method)) {
        enum entry_use use = !lacks_counters(method) ? ENTRY_UNUSED
                             : calls_chooses(method) ? ENTRY_SHARED
                                                     : ENTRY_ONLY;
        if (!entries_set_use(method, use))
            atomic_fetch_add(&agent_control->lost_events, 1);
    }
    managed_end_visit(NULL);
    return entries_use(method) ? MONO_PROFILER_CALL_INSTRUMENTATION_ENTER
                               : MONO_PROFILER_CALL_INSTRUMENTATION_NONE;
}

static void on_entry(MonoProfiler *unused, MonoMethod *method, MonoProfilerCallContext *context)
{
    (void)unused, (void)context;
    entries_add(method, 1);
}

static void note_lack_of_symbols(MonoMethod *method)
{
    if (!entries_use(method) || mono_debug_lookup_method(method) ||
        !statements_exist(handle, method))
        return;
    definitions_lock();
    map_put(&chosen_images, (uintptr_t)image_of(method), IMAGE_WITHOUT_SYMBOLS);
    definitions_unlock();
}

static void on_compiled(MonoProfiler *unused, MonoMethod *asked, MonoJitInfo *info)
{
    (void)unused, (void)asked;
    MANAGED_VISIT();
    /* For shared generic code, this is not the instance that was asked for. */
    MonoMethod *method = info ? mono_jit_info_get_method(info) : NULL;
    if (!method || !is_chosen(method) || mono_use_interpreter)
        return;
    static PER_IMAGE atomic_bool told_of_precompiled;
    static PER_IMAGE atomic_bool told_of_domains;
    if (!look_up(&offered, method)) {
        if (!atomic_exchange(&told_of_precompiled, true))
            definitions_warn(false, 0,
                             "coverage misses precompiled code, as in %.200s; run 'mono -O=-aot'",
                             mono_image_get_name(image_of(method)));
        return;
    }
    note_lack_of_symbols(method);
    MonoDomain *domain = mono_domain_get();
    definitions_lock();
    uint64_t serial = map_get(&serials, (uintptr_t)method);
    struct counted_code *old = serial ? ARRAY_AT(&codes, struct counted_code, serial - 1) : NULL;
    bool has_moved = old && old->domain != domain;
    if (has_moved)
        old->method = NULL;
    struct counted_code code = {method, domain, codes.count + 1};
    if ((!old || has_moved) && !(array_append(&codes, sizeof code, &code, 1) &&
                                 map_put(&serials, (uintptr_t)method, code.serial)))
        atomic_fetch_add(&agent_control->lost_events, 1);
    definitions_unlock();
    if (has_moved && !atomic_exchange(&told_of_domains, true))
        definitions_warn(false, 0,
                         "coverage counts may be too low: %.200s runs in several domains, and Mono "
                         "counts a method only in the last that compiled it",
                         mono_image_get_name(image_of(method)));
}

/* NULL past the end. */
static MonoImage *unlisted_at(size_t place)
{
    definitions_lock();
    MonoImage *image =
        place < unlisted_images.count ? *ARRAY_AT(&unlisted_images, MonoImage *, place) : NULL;
    definitions_unlock();
    return image;
}

/* Listing loads types. Once the program has ended, a failure can do it no harm. */
static bool may_list(MonoImage *image)
{
    static PER_IMAGE bool has_warned;
    const char *missing = mono_runtime_is_shutting_down() ? NULL : references_find_missing(image);
    if (missing && !has_warned)
        definitions_warn(false, 0,
                         "coverage leaves out the methods of %.100s that have not run, until the "
                         "program loads %.100s in its first domain, or exits with %.100s loaded",
                         mono_image_get_name(image), missing, mono_image_get_name(image));
    has_warned |= missing != NULL;
    return !missing;
}

/* With the lock, without which images are only added at the end. */
static void list_images(void)
{
    size_t place = 0;
    for (MonoImage *image; (image = unlisted_at(place));) {
        if (!may_list(image)) {
            place++;
            continue;
        }
        definitions_lock();
        array_remove(&unlisted_images, sizeof(void *), place, 1);
        definitions_unlock();
        statements_list(handle, image);
    }
}

/* With the lock. A NULL domain stands for all. */
static void read_codes(const MonoDomain *domain)
{
    for (struct counted_code code = {0}; (code = code_numbered(code.serial + 1)).serial;) {
        if (code.method && (!domain || code.domain == domain))
            statements_read(handle, code);
    }
}

static void on_assembly_going(MonoProfiler *unused, MonoAssembly *assembly)
{
    (void)unused;
    MANAGED_VISIT();
    MonoImage *image = mono_assembly_get_image(assembly);
    if (!look_up(&chosen_images, image))
        return;
    managed_wait(lock_reading);
    definitions_lock();
    map_remove(&chosen_images, (uintptr_t)image);
    for (size_t i = unlisted_images.count; i-- > 0;) {
        if (*ARRAY_AT(&unlisted_images, MonoImage *, i) == image)
            array_remove(&unlisted_images, sizeof(void *), i, 1);
    }
    definitions_unlock();
    unlock_reading();
}

static void on_domain_going(MonoProfiler *unused, MonoDomain *domain)
{
    (void)unused;
    MANAGED_VISIT();
    managed_wait(lock_reading);
    if (!mono_runtime_is_shutting_down()) {
        list_images();
        read_codes(domain);
    }
    definitions_lock();
    ARRAY_EACH (&codes, struct counted_code, code) {
        if (code->method && code->domain == domain) {
            map_remove(&serials, (uintptr_t)code->method);
            code->method = NULL;
        }
    }
    definitions_unlock();
    unlock_reading();
}

static void deferred(void)
{
    if (!atomic_exchange(&is_due, false))
        return;
    managed_wait(lock_reading);
    list_images();
    uint64_t start_ns = clock_now_ns();
    read_codes(NULL);
    uint64_t rest_ns = (clock_now_ns() - start_ns) * DUTY_DIVISOR;
    atomic_store(&next_reading_ns, start_ns + (rest_ns > NS_PER_S ? rest_ns : NS_PER_S));
    unlock_reading();
}

static void finish(void)
{
    atomic_store(&is_due, is_counting && managed_mode() & CLASS_COVERAGE);
}

static void check_delay(void)
{
    static PER_IMAGE uint64_t due_since_ns;
    static PER_IMAGE bool has_warned;
    due_since_ns = !atomic_load(&is_due) ? 0 : due_since_ns ? due_since_ns : clock_now_ns();
    if (has_warned || !due_since_ns || clock_now_ns() - due_since_ns < FINALIZER_PATIENCE_NS)
        return;
    has_warned = true;
    definitions_warn(false, 0,
                     "Mono's finalizer thread, which reads the counters of coverage, has been "
                     "blocked; until it goes on, reports have the counts from before");
}

static void tick(bool asked)
{
    check_delay();
    if (!is_counting || !(managed_mode() & CLASS_COVERAGE) ||
        (!asked && clock_now_ns() < atomic_load(&next_reading_ns)))
        return;
    atomic_store(&next_reading_ns, UINT64_MAX);
    atomic_store(&is_due, true);
    managed_request_deferred();
}

static void begin_counting(void)
{
    if (!(is_counting = mono_profiler_enable_coverage()))
        return;
    atomic_store(&next_reading_ns, clock_now_ns() + NS_PER_S);
    mono_profiler_set_assembly_loaded_callback(handle, on_assembly);
    mono_profiler_set_assembly_unloading_callback(handle, on_assembly_going);
    mono_profiler_set_domain_unloading_callback(handle, on_domain_going);
    mono_profiler_set_jit_done_callback(handle, on_compiled);
    mono_profiler_set_coverage_filter_callback(handle, choose);
    mono_profiler_set_call_instrumentation_filter_callback(handle, choose_entry);
    mono_profiler_set_method_enter_callback(handle, on_entry);
}

static char *on_starting(char *value)
{
    begin_counting();
    return value;
}

/*
 * Enabling coverage starts the reader of symbols, and `mono --debug` aborts if that has been done.
 * So a preloaded agent waits until the runtime has acted on its command line.
 */
static void install(bool late)
{
    is_counting = !late && (managed_mode() & CLASS_COVERAGE || *managed_options.cover);
    if (!is_counting)
        return;
    tools_ensure_handle(&handle);
    if (dynsym_loaded_late())
        begin_counting();
    else
        is_counting = startup_await("MONO_LLDB", on_starting);
}

static void follow(uint32_t mode)
{
    static PER_IMAGE bool has_warned;
    if (mode & managed_mode() & CLASS_COVERAGE && !is_counting && !has_warned) {
        has_warned = true;
        definitions_warn(false, CLASS_COVERAGE,
                         "coverage must be chosen when the program starts; use 'tapline run "
                         "--enable +coverage', or '--cover NAMES' to switch it on later");
    }
}

const struct managed_part managed_coverage_part = {install, follow, tick, deferred, finish};
