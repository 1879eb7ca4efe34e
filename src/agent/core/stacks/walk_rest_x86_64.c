/* The walk for samples, and for the part of any stack that begins at code without unwind data. */
#include "agent/core/stacks/own_code.h"
#include "agent/core/stacks/walk_x86_64.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/side_stack.h"

enum { MAX_ANSWERS = 1 << 18 };

struct rest {
    struct walk *walk;
    const uint64_t *frame;
    struct unwind_walk at;
    /* Once a frame has had no unwind data: the part of the stack that is sure to stay mapped. */
    uintptr_t safe_low, safe_high;
    uintptr_t copied_page;
    bool has_failed;
};

static void distrust(struct rest *rest)
{
    uintptr_t sp = rest->at.registers.sp;
    rest->safe_low = sp & -(uintptr_t)PAGE_BYTES;
    rest->safe_high = own_stack_room(sp) ? own_stack.ceiling : rest->safe_low + PAGE_BYTES;
}

static struct unwind_rule visit(void *context, uint64_t pc)
{
    struct rest *rest = context;
    struct walk *walk = rest->walk;
    union code_point point = {0};
    if (walk->depth < WALK_MAX_DEPTH)
        rest->has_failed = !(point = walk_code_point(walk, pc)).bits;
    if (!point.location)
        return (struct unwind_rule){UNWIND_GIVEN_UP, .kind = UNWIND_END};
    walk->locations[walk->depth++] = point.location;
    struct unwind_rule rule = walk_rule(point);
    if (unwind_lacks_data(rule)) {
        walk->has_generated_code |= rule.cfa_offset == UNWIND_GENERATED;
        if (!rest->safe_high)
            distrust(rest);
    }
    /* A signal frame takes more loads than a walk has room to note. */
    if (rule.kind == UNWIND_SIGNAL) {
        rest->frame = NULL;
        walk->repeatable = false;
    }
    return rule;
}

/* A wrong frame pointer may lead to memory that another thread unmaps just after a probe. */
static uint64_t load_copy(struct rest *rest, uint64_t address)
{
    struct walk *walk = rest->walk;
    uintptr_t page = address & -(uintptr_t)PAGE_BYTES;
    if (page != rest->copied_page)
        rest->copied_page = own_code_read(page, walk->page_copy, PAGE_BYTES) ? page : 0;
    walk->repeatable = false;
    walk->is_lost = !rest->copied_page;
    return walk->is_lost ? 0 : walk->page_copy[address % PAGE_BYTES / sizeof(uint64_t)];
}

static uint64_t load(void *context, uint64_t address)
{
    struct rest *rest = context;
    rest->walk->is_lost = false;
    return rest->safe_high && address - rest->safe_low >= rest->safe_high - rest->safe_low
               ? load_copy(rest, address)
               : walk_load(rest->walk, rest->frame, address);
}

struct inquiry {
    const struct frame_question *question;
    struct frame_answer answer;
};

static void inquire(void *argument)
{
    struct inquiry *inquiry = argument;
    inquiry->answer = frame_pointer_judge(&own_code_reader, inquiry->question);
}

static struct frame_answer judge(void *context, const struct frame_question *question)
{
    struct map *answers = &((struct rest *)context)->walk->answers;
    uint64_t size = MIN(question->fp - question->sp, UINT32_MAX);
    uint64_t key = (question->pc * MEMO_FACTOR ^ question->return_address) * MEMO_FACTOR + size;
    uint64_t known = question->is_interrupted ? 0 : map_get(answers, key);
    if (known)
        return (struct frame_answer){(uint8_t)(known >> 1), known & 1};

    struct inquiry inquiry = {.question = question};
    definitions_lock_without_signals();
    side_stack_run(inquire, &inquiry);
    definitions_unlock();
    if (answers->count == MAX_ANSWERS)
        map_deinit(answers);
    if (inquiry.answer.exit && !question->is_interrupted)
        map_put(answers, key, (uint64_t)inquiry.answer.exit << 1 | inquiry.answer.is_guess);
    return inquiry.answer;
}

bool walk_rest(struct walk *walk, const uint64_t *frame, struct unwind_walk start)
{
    struct rest rest = {walk, frame, .at = start};
    /* Mono's code is unwound by what the runtime says of it. */
    rest.at.judge = agent_runtime == RUNTIME_NATIVE ? judge : NULL;
    walk->repeatable &= frame != NULL;
    walk->is_lost = false;
    if (!unwind_from(&(struct unwind_target){visit, load, NULL, &rest}, &rest.at))
        walk->is_lost = true;
    walk->is_guess = rest.at.has_guessed;
    return !rest.has_failed && walk_finish(walk);
}
