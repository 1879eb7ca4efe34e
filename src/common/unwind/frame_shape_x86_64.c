#include "common/unwind/frame_shape.h"

#include "common/macros.h"
#include "common/unwind/instruction_x86_64.h"

enum { MAX_INSTRUCTIONS = 4096, MAX_JUMPS = 256, MAX_WAITING = 32, MAX_FRAME_BYTES = 8 << 20 };
enum { SP = INSTRUCTION_SP, BP = INSTRUCTION_BP, WORD = 8, RETURN = 0xc3, HALT = 0xf4 };

/* In terms of the two registers as they are at the start. A SAVED value is the word at SP + offset.
 */
struct value {
    enum { UNKNOWN, FROM_SP, FROM_BP, SAVED } base;
    int64_t offset;
};

struct path {
    uint64_t pc;
    struct value sp, bp;
    struct value stored_bp, stored_at; /* the path's latest copy of rbp, and where that is */
    struct value call_sp;              /* the highest at any call */
};

struct search {
    const struct code_reader *reader;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[512];
    size_t jump_count, waiting_count;
    uint64_t jump_targets[MAX_JUMPS];
    struct path waiting[MAX_WAITING];
    union frame_shape found; /* all zeros until then */
};

static const struct value first_bp = {FROM_BP, 0};

static bool is_same(struct value one, struct value other)
{
    return one.base != UNKNOWN && one.base == other.base && one.offset == other.offset;
}

static struct value plus(struct value value, int64_t offset)
{
    return (struct value){value.base == SAVED ? UNKNOWN : value.base, value.offset + offset};
}

static struct value value_of(const struct path *path, unsigned reg)
{
    return reg == SP ? path->sp : reg == BP ? path->bp : (struct value){UNKNOWN, 0};
}

static void assign(struct path *path, unsigned reg, struct value value)
{
    if (reg == SP)
        path->sp = plus(value, 0);
    else if (reg == BP)
        path->bp = value;
}

/* The return address is at `slot`. */
static void conclude(struct search *search, const struct path *path, struct value slot)
{
    int64_t size = slot.offset + WORD;
    int64_t fp_offset = path->bp.base == SAVED ? path->bp.offset - size : 0;
    /* A caller has a frame, so this path has run from a call that never returns into a function. */
    if (slot.base == path->call_sp.base && slot.offset <= path->call_sp.offset)
        return;
    if (is_same(slot, plus(first_bp, WORD)))
        search->found.kind = SHAPE_WITH_POINTER;
    else if (slot.base == FROM_SP && size > 0 && size < MAX_FRAME_BYTES && size % WORD == 0 &&
             (is_same(path->bp, first_bp) || (fp_offset < -WORD && fp_offset > INT16_MIN)))
        search->found = (union frame_shape){
            {(int32_t)size, (int16_t)fp_offset, SHAPE_OF_FIXED_SIZE, .is_generated = false}};
}

static void load(struct path *path, unsigned reg, struct value address)
{
    bool is_in_frame = address.base == FROM_SP && address.offset >= 0;
    assign(path, reg,
           is_same(address, path->stored_at) ? path->stored_bp
           : is_in_frame                     ? (struct value){SAVED, address.offset}
                                             : (struct value){UNKNOWN, 0});
}

static void store(struct path *path, unsigned reg, struct value address)
{
    if (reg == BP && (is_same(path->bp, first_bp) || path->bp.base == SAVED)) {
        path->stored_bp = path->bp;
        path->stored_at = address;
    }
}

static void pop(struct search *search, struct path *path, unsigned reg)
{
    bool leaves_frame = reg == BP && is_same(path->sp, path->bp);
    struct value address = path->sp;
    path->sp = plus(address, WORD);
    load(path, reg, address);
    /* What follows may move the return address, to drop arguments. */
    if (leaves_frame)
        conclude(search, path, path->sp);
}

/* False if a path has been there before. */
static bool is_new_target(struct search *search, uint64_t target)
{
    for (size_t i = 0; i < search->jump_count; i++) {
        if (search->jump_targets[i] == target)
            return false;
    }
    if (search->jump_count == MAX_JUMPS)
        return false;
    search->jump_targets[search->jump_count++] = target;
    return true;
}

static void branch(struct search *search, struct path path, int64_t distance)
{
    path.pc += (uint64_t)distance;
    if (!is_new_target(search, path.pc))
        return;
    /* A long function has many branches, and the latest are the nearest to its end. */
    if (search->waiting_count == MAX_WAITING)
        memmove(search->waiting, search->waiting + 1, --search->waiting_count * sizeof path);
    search->waiting[search->waiting_count++] = path;
}

/* The instructions with two operands that can change rsp or rbp. */
static void compute(struct path *path, const struct instruction *code)
{
    enum { ADD = 0, SUBTRACT = 5, COMPARE = 7 };
    const struct value unknown = {UNKNOWN, 0};
    struct value address = plus(value_of(path, code->base), code->displacement);
    bool is_arithmetic = code->opcode < 0x38 && code->opcode % 8 < 4;
    unsigned operation = code->reg % 8;
    if (code->opcode == 0x89 && code->other == INSTRUCTION_NO_REGISTER) {
        store(path, code->reg, address);
    } else if (code->opcode == 0x89) {
        assign(path, code->other, value_of(path, code->reg));
    } else if (code->opcode == 0x8b && code->other == INSTRUCTION_NO_REGISTER) {
        load(path, code->reg, address);
    } else if (code->opcode == 0x8b) {
        assign(path, code->reg, value_of(path, code->other));
    } else if (code->opcode == 0x8d) {
        assign(path, code->reg, address);
    } else if ((code->opcode == 0x81 || code->opcode == 0x83) && operation != COMPARE) {
        struct value old =
            operation == ADD || operation == SUBTRACT ? value_of(path, code->other) : unknown;
        assign(path, code->other, plus(old, operation == ADD ? code->immediate : -code->immediate));
    } else if (is_arithmetic) {
        assign(path, code->opcode & 2 ? code->reg : code->other, unknown);
    } else if (code->opcode == 0x87) {
        assign(path, code->reg, unknown);
        assign(path, code->other, unknown);
    }
}

/* False if the path ends here. */
static bool execute(struct search *search, struct path *path, const struct instruction *code)
{
    enum { INDIRECT_CALL = 2, INDIRECT_JUMP = 4, INDIRECT_PUSH = 6 };
    unsigned opcode = code->opcode;
    unsigned indirect = opcode == 0xff ? code->reg % 8 : 0;
    if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        indirect == INDIRECT_PUSH) {
        path->sp = plus(path->sp, -WORD);
        store(path, opcode < 0x58 ? code->reg : INSTRUCTION_NO_REGISTER, path->sp);
    } else if (opcode >> 3 == 0x58 >> 3 || opcode == 0x8f || opcode == 0x9d) {
        pop(search, path, opcode < 0x60 ? code->reg : code->other);
    } else if (opcode == 0xc9) {
        path->sp = plus(path->bp, 0);
        pop(search, path, BP);
    } else if (opcode == 0xe8 || indirect == INDIRECT_CALL) {
        if (path->sp.base == FROM_SP &&
            (path->call_sp.base != FROM_SP || path->sp.offset > path->call_sp.offset))
            path->call_sp = path->sp;
    } else if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2 ||
               opcode >> 4 == (INSTRUCTION_ESCAPED + 0x80) >> 4) {
        branch(search, *path, code->immediate);
    } else if (opcode == 0xe9 || opcode == 0xeb) {
        branch(search, *path, code->immediate);
        return false;
    } else if (opcode == RETURN || opcode == RETURN - 1) {
        conclude(search, path, path->sp);
        return false;
    } else if (code->is_wide) {
        compute(path, code);
    }
    /* Zeros, int3 and hlt are padding. */
    bool is_padding = (!opcode && !code->reg && !code->base) || opcode == 0xcc || opcode == HALT;
    return !is_padding && indirect != INDIRECT_JUMP;
}

static bool fetch(struct search *search, uint64_t *pc, struct instruction *out)
{
    uint64_t offset = *pc - search->window_start;
    if (offset > search->window_size || search->window_size - offset < INSTRUCTION_MAX_BYTES) {
        const struct code_reader *reader = search->reader;
        size_t in_page = MIN(PAGE_BYTES - *pc % PAGE_BYTES, sizeof search->window);
        search->window_start = *pc;
        search->window_size =
            reader->read(reader->context, *pc, search->window, sizeof search->window)
                ? sizeof search->window
            : reader->read(reader->context, *pc, search->window, in_page) ? in_page
                                                                          : 0;
        offset = 0;
    }
    struct cursor code = {search->window + offset, search->window + search->window_size, false};
    bool is_valid = instruction_read(&code, out);
    *pc = search->window_start + (uint64_t)(code.at - search->window);
    return is_valid;
}

union frame_shape frame_shape_find(const struct code_reader *reader, uint64_t pc,
                                   bool is_interrupted)
{
    struct code_place place = reader->place_of(reader->context, pc - !is_interrupted, true);
    struct search search = {reader, .waiting_count = place.kind != CODE_NONE};
    search.waiting[0] = (struct path){
        pc, {FROM_SP, 0}, first_bp, .call_sp = {is_interrupted ? UNKNOWN : FROM_SP, 0}};
    for (size_t count = 0; search.waiting_count && !search.found.kind;) {
        struct path path = search.waiting[--search.waiting_count];
        struct instruction code;
        while (!search.found.kind && count++ < MAX_INSTRUCTIONS &&
               fetch(&search, &path.pc, &code)) {
            /* Start-up code halts after its call. JIT compilers use the instruction as padding. */
            if (count == 1 && code.opcode == HALT && place.kind == CODE_WITHOUT_DATA)
                search.found.kind = SHAPE_OUTERMOST;
            /* Go and assembly may call with no frame at all. */
            if (count == 1 && code.opcode == RETURN)
                path.call_sp.base = UNKNOWN;
            if (!execute(&search, &path, &code))
                break;
        }
    }
    search.found.kind = search.found.kind ? search.found.kind : SHAPE_UNKNOWN;
    search.found.is_generated = place.kind == CODE_GENERATED;
    return search.found;
}
