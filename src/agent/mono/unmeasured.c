#include "agent/mono/unmeasured.h"

#include "agent/core/stream/definitions.h"
#include "agent/mono/code/references.h"
#include "agent/mono/managed.h"
#include "agent/mono/switches.h"

static bool is_new_enough(void)
{
    return mono_profiler_enable_clauses && mono_object_get_size_internal;
}

/* The ahead-of-time compiler would abort, or put our hooks in its output. */
static bool only_compiles(void)
{
    return switches_find("--aot", NULL);
}

bool unmeasured_is_managed(void)
{
    return is_new_enough() && !only_compiles();
}

void unmeasured_warn_of_native(void)
{
    if (!mono_jit_init)
        return;
    if (!is_new_enough())
        definitions_warn(true, 0,
                         "managed code is not measured: this Mono is older than version 6, so the "
                         "figures are those of its native side; run it with "
                         "'--profile=log:alloc' and give Tapline the .mlpd file");
    else
        definitions_warn(false, 0,
                         "managed code is not measured: 'mono --aot' compiles a program and does "
                         "not run it, so the figures are those of the native compiler");
}

void unmeasured_check_precompiled(MonoImage *image)
{
    static PER_IMAGE _Atomic bool has_warned;
    if (managed_mode() & CLASS_EXCEPTIONS && !has_warned && !references_is_monos_own(image) &&
        !atomic_exchange(&has_warned, true))
        definitions_warn(false, 0,
                         "finally clauses of precompiled methods, such as those of %.200s, count "
                         "only when an exception runs them; run 'mono -O=-aot' to count all",
                         mono_image_get_name(image));
}

/* The runtime has read its command line by the first tick. */
static void warn_of_interpreter(void)
{
    static const struct {
        uint32_t class, unmeasured;
        const char *text;
    } losses[] = {
        {CLASS_ALLOC, 0, "most allocations have no stack"},
        {CLASS_EXCEPTIONS, 0, "finally clauses count only when an exception runs them"},
        {CLASS_CPU, 0, "CPU samples show the interpreter in place of managed methods"},
        {CLASS_COVERAGE, CLASS_COVERAGE, "coverage is not measured"},
    };
    static PER_IMAGE uint32_t warned;
    for (size_t i = 0; mono_use_interpreter && i < ARRAY_SIZE(losses); i++) {
        if (managed_mode() & losses[i].class & ~warned) {
            warned |= losses[i].class;
            definitions_warn(false, losses[i].unmeasured, "under Mono's interpreter, %s",
                             losses[i].text);
        }
    }
}

static void tick(bool asked)
{
    (void)asked;
    warn_of_interpreter();
}

const struct managed_part managed_unmeasured_part = {.tick = tick, .finish = warn_of_interpreter};
