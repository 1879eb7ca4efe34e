#include "agent/mono/frames.h"

#include "agent/core/definitions.h"
#include "agent/mono/methods.h"
#include "agent/mono/prologue_x86_64.h"

#include <dlfcn.h>

enum { REGION_BITS = 16, MAX_LOADS_IN_A_STEP = 3 };

/* A code_point that can say more, at the price of a smaller frame. */
union rule {
    struct {
        uint32_t location : 24; /* 0 for native code, which is not shown */
        int32_t bp_words : 8;
        uint32_t kind : 3;
        int32_t cfa_offset : 27;
        uint32_t bp_from_sp : 1; /* rbp is saved `bp_words` above rsp, however large the frame */
        uint32_t trusted : 1;    /* the top bit, so that a trusted rule is no address */
    };
    uint64_t bits;
};

static const union rule frame_pointer_rule = {
    .kind = UNWIND_FROM_BP, .cfa_offset = 16, .bp_words = -2};

/* Where the code that has rules lies; under the definitions lock. */
static PER_IMAGE struct map regions;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion" /* what does not fit is caught */
#pragma GCC diagnostic ignored "-Wsign-conversion"

static union rule method_rule(MonoJitInfo *info)
{
    const uint8_t *code = mono_jit_info_get_code_start(info);
    struct prologue prologue = prologue_read(code, mono_jit_info_get_code_size(info));
    union rule rule = {.kind = UNWIND_FROM_SP,
                       .cfa_offset = prologue.frame_size + 8,
                       .bp_from_sp = prologue.saves_bp,
                       .bp_words = prologue.bp_offset / 8};
    if (prologue.has_frame_pointer)
        rule = frame_pointer_rule;
    else if (rule.cfa_offset - 8U != prologue.frame_size ||
             rule.bp_words * 8U != prologue.bp_offset)
        rule.kind = UNWIND_OTHER;
    rule.location = methods_location(mono_jit_info_get_method(info));

    definitions_lock();
    bool usable = rule.location && map_put(&regions, (uintptr_t)code >> REGION_BITS, 1);
    definitions_unlock();
    return usable ? rule : (union rule){0};
}

static union rule native_rule(uintptr_t pc)
{
    struct unwind_rule found = modules_rule(pc);
    union rule rule = {
        .kind = found.kind, .cfa_offset = found.cfa_offset, .bp_words = found.bp_offset / 8};
    if (rule.cfa_offset != found.cfa_offset || rule.bp_words * 8 != found.bp_offset)
        rule.kind = UNWIND_OTHER;
    /* An end may only be code without unwind data, with managed callers beyond it. */
    rule.trusted = rule.kind != UNWIND_END;
    return rule;
}

ALWAYS_INLINE bool step(struct walk *walk, const uint64_t *frame, union rule rule,
                        struct walk_position *at)
{
    union code_point point = {.kind = rule.kind, .cfa_offset = rule.cfa_offset};
    if (rule.bp_from_sp)
        at->bp_slot = at->sp + rule.bp_words * sizeof(uint64_t);
    else
        point.bp_words = rule.bp_words;
    return walk_step(walk, frame, point, at);
}

#pragma GCC diagnostic pop

static union rule trusting(union rule rule)
{
    rule.trusted = true;
    return rule;
}

static NOINLINE union rule learn(struct map *rules, uintptr_t pc)
{
    MonoDomain *domain = mono_domain_get();
    MonoJitInfo *info = domain ? mono_jit_info_table_find(domain, (void *)pc) : NULL;
    struct dl_find_object module;
    /* What is neither a method nor in a module is a trampoline, and most keep a frame pointer. */
    union rule rule = info                                        ? method_rule(info)
                      : _dl_find_object((void *)pc, &module) == 0 ? native_rule(pc)
                                                                  : frame_pointer_rule;
    /* A method has one rule for all of its return addresses. */
    if (rule.location && map_get(rules, trusting(rule).bits))
        rule.trusted = true;
    if (rule.bits)
        map_put(rules, pc, rule.bits);
    return rule;
}

struct attempt {
    bool trusts;        /* in: the runtime has agreed with this walk */
    bool had_doubts;    /* out */
    uintptr_t first_sp; /* out: of the innermost managed frame */
};

/* False if the rules do not reach the end. */
static bool walk_by_rules(struct walk *walk, const uint64_t *frame, struct attempt *attempt)
{
    struct map *rules = &walk->code_points;
    for (struct walk_position at = walk_begin(walk, frame); at.return_address;) {
        uintptr_t pc = at.return_address - 1;
        union rule rule = {.bits = map_get(rules, pc)};
        if (UNLIKELY(!rule.bits))
            rule = learn(rules, pc);
        if (UNLIKELY(!rule.trusted) && attempt->trusts && rule.bits) {
            map_put(rules, pc, trusting(rule).bits);
            map_put(rules, trusting(rule).bits, 1);
        }
        attempt->had_doubts |= !rule.trusted;
        if (rule.location) {
            attempt->first_sp = walk->depth ? attempt->first_sp : at.sp;
            walk->locations[walk->depth++] = rule.location;
        }
        if (rule.kind == UNWIND_END || walk->depth == MAX_FRAMES)
            break;
        if (walk->check_count + MAX_LOADS_IN_A_STEP >= MEMO_MAX_CHECKS ||
            !step(walk, frame, rule, &at))
            return false;
    }
    return true;
}

static mono_bool add_frame(MonoMethod *method, int32_t offset, int32_t il_offset,
                           mono_bool is_managed, void *argument)
{
    (void)offset, (void)il_offset, (void)is_managed;
    struct thread *thread = argument;
    struct walk *walk = &thread->stacks.walk;
    walk->locations[walk->depth++] = methods_cached_location(thread, method);
    return walk->depth == MAX_FRAMES;
}

static void walk_by_runtime(struct thread *thread)
{
    thread->stacks.walk.depth = 0;
    if (mono_domain_get())
        mono_stack_walk_no_il(add_frame, thread);
}

/* Fills in the thread's walk. Returns whether its checks may be remembered. */
static bool walk_stack_somehow(struct thread *thread, const uint64_t *frame,
                               struct attempt *attempt)
{
    struct walk *walk = &thread->stacks.walk;
    /* The interpreter's frames are not on the machine's stack. */
    bool walked = !mono_use_interpreter && walk_by_rules(walk, frame, attempt);
    if (walked && !attempt->had_doubts)
        return walk->repeatable;

    size_t depth = walk->depth;
    uint32_t guessed[MAX_FRAMES];
    memcpy(guessed, walk->locations, depth * sizeof *guessed);
    walk_by_runtime(thread);
    if (!walked || depth != walk->depth ||
        memcmp(guessed, walk->locations, depth * sizeof *guessed) != 0)
        return false;
    attempt->trusts = true;
    return walk_by_rules(walk, frame, attempt) && walk->repeatable;
}

static uint32_t intern(struct stack_cache *cache)
{
    return stacks_intern(cache, cache->walk.locations, cache->walk.depth);
}

uint32_t frames_capture_slowly(struct thread *thread, const uint64_t *frame)
{
    struct host_state host = host_save();
    struct stack_cache *cache = &thread->stacks;
    uint64_t epoch = cache->epoch;
    bool repeatable = walk_stack_somehow(thread, frame, &(struct attempt){0});
    uint32_t stack = intern(cache);
    if (stack && repeatable && cache->epoch == epoch)
        memo_add(&cache->memo, frame, cache->walk.checks, cache->walk.check_count, stack);
    host_restore(host);
    return stack;
}

uint32_t frames_ask_runtime(struct thread *thread)
{
    struct host_state host = host_save();
    walk_by_runtime(thread);
    uint32_t stack = intern(&thread->stacks);
    host_restore(host);
    return stack;
}

uint32_t frames_capture_compiling(struct thread *thread, const uint64_t *frame, uintptr_t compiler)
{
    struct host_state host = host_save();
    struct walk *walk = &thread->stacks.walk;
    struct attempt attempt = {.first_sp = UINTPTR_MAX};
    stacks_refresh(&thread->stacks);
    walk_stack_somehow(thread, frame, &attempt);
    if (attempt.first_sp > compiler) {
        walk->depth += walk->depth < MAX_FRAMES;
        memmove(walk->locations + 1, walk->locations, (walk->depth - 1) * sizeof *walk->locations);
        walk->locations[0] = methods_location_of_name(MANAGED_JIT_FUNCTION);
    }
    uint32_t stack = intern(&thread->stacks);
    host_restore(host);
    return stack;
}

/* A dynamic method has a chunk to itself, and starts near its beginning. */
static void on_code_freed(MonoProfiler *unused, const mono_byte *chunk)
{
    (void)unused;
    uintptr_t region = (uintptr_t)chunk >> REGION_BITS;
    definitions_lock();
    if (map_get(&regions, region) || map_get(&regions, region + 1)) {
        map_deinit(&regions);
        atomic_fetch_add(&modules_epoch, 1);
    }
    definitions_unlock();
}

static void install(bool late)
{
    (void)late;
    MANAGED_CALLBACK(jit_chunk_destroyed, on_code_freed);
}

static const struct managed_part frames_part = {.install = install};
REGISTER(managed_parts, frames_part);
