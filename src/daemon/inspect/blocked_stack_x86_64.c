#include "daemon/inspect/blocked_stack.h"

#include "common/glibc/libraries.h"
#include "common/unwind/interrupted_x86_64.h"
#include "decode/profile/managed/loads.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum {
    MAX_SEGMENTS = 32,
    MAX_FRAMES_TO_CHECK = 128,
    MAX_TRIAL_STEPS = 4096,
    MAX_TABLE_BYTES = 256 << 20,
    MAX_FRAME_BYTES = 256 << 10,
    MAX_FUNCTION_BYTES = 256 << 10,
    MAX_PUSHED_BYTES = 128,  /* saved registers, and the arguments of a call */
    MAX_PROLOGUE_BYTES = 16, /* from a function's start to where it has set rbp */
};

#define CALL_IS_INDIRECT UINT64_MAX

struct remote_module {
    uint64_t bias, start, size; /* a size of 0: it could not be read */
    uint64_t table_offset, table_size;
    struct unwind_image image; /* a copy in which only the tables' segment is filled in */
    bool is_loaded, is_measured, is_agent;
};

struct reader {
    struct remote_code *code;
    pid_t tid;
    struct blocked_stack *stack;
    unsigned steps, trial_steps;
    bool is_cut, trial_has_ended;
    uint64_t page_address; /* 0 if the last load failed */
    uint64_t page[PAGE_BYTES / sizeof(uint64_t)];
};

static bool read_remote(pid_t tid, uint64_t address, void *out, size_t size)
{
    return process_vm_readv(tid, &(struct iovec){out, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

/* A program that cannot be moved has a bias of 0, and the kernel knows where it starts. */
static uint64_t program_start(struct task task)
{
    Elf64_auxv_t entries[64] = {0};
    task_read(task, "auxv", (char *)entries, sizeof entries);
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        if (entries[i].a_type == AT_PHDR)
            return entries[i].a_un.a_val & -(uint64_t)PAGE_BYTES;
    }
    return 0;
}

static void measure(struct task task, struct remote_module *module)
{
    uint64_t bias = module->bias;
    module->start = bias ? bias : program_start(task);
    module->is_measured = true;
    Elf64_Ehdr elf;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!read_remote(task.tid, module->start, &elf, sizeof elf) || elf.e_phnum > MAX_SEGMENTS ||
        memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        !read_remote(task.tid, module->start + elf.e_phoff, segments,
                     elf.e_phnum * sizeof *segments))
        return;
    for (const Elf64_Phdr *part = segments; part < segments + elf.e_phnum; part++) {
        if (part->p_type == PT_GNU_EH_FRAME)
            module->image.header_offset = bias + part->p_vaddr - module->start;
    }
    for (const Elf64_Phdr *part = segments; part < segments + elf.e_phnum; part++) {
        uint64_t offset = bias + part->p_vaddr - module->start;
        if (part->p_type != PT_LOAD || offset > UINT32_MAX || part->p_memsz > UINT32_MAX)
            continue;
        module->size = offset + part->p_memsz;
        if (module->image.header_offset - offset < part->p_memsz && module->image.header_offset) {
            module->table_offset = offset;
            module->table_size = MIN(part->p_memsz, MAX_TABLE_BYTES);
        }
    }
}

static void copy_tables(pid_t tid, struct remote_module *module)
{
    size_t size = module->table_offset + module->table_size;
    uint8_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy != MAP_FAILED) {
        read_remote(tid, module->start + module->table_offset, copy + module->table_offset,
                    module->table_size);
        module->image.start = copy;
        module->image.size = size;
    }
    module->table_size = 0;
}

/* Its id in events, or 0. The latest wins, since it may lie where an unloaded one did. */
static size_t module_at(const struct remote_code *code, uint64_t address)
{
    size_t id = code->modules.count;
    for (; id; id--) {
        const struct remote_module *module = ARRAY_AT(&code->modules, struct remote_module, id - 1);
        if (address - module->start < module->size)
            break;
    }
    return id;
}

static struct unwind_rule rule_at(const struct reader *reader, uint64_t pc)
{
    struct remote_module *module =
        TABLE_ROW(&reader->code->modules, struct remote_module, module_at(reader->code, pc) - 1);
    if (module && module->table_size)
        copy_tables(reader->tid, module);
    return module && module->image.size ? cfi_rule(&module->image, pc - module->start)
                                        : (struct unwind_rule){.kind = UNWIND_END};
}

static struct unwind_rule visit(void *context, uint64_t pc)
{
    struct reader *reader = context;
    struct blocked_stack *stack = reader->stack;
    size_t id = module_at(reader->code, pc);
    const struct remote_module *module =
        TABLE_ROW(&reader->code->modules, struct remote_module, id - 1);
    bool is_shown = !module || !module->is_agent;
    reader->is_cut = (is_shown && stack->depth == MAX_FRAMES) || ++reader->steps > 2 * MAX_FRAMES;
    if (reader->is_cut)
        return (struct unwind_rule){.kind = UNWIND_END};
    if (is_shown)
        stack->frames[stack->depth++] = location_key(id, pc - (module ? module->bias : 0));
    return rule_at(reader, pc);
}

static uint64_t load(void *context, uint64_t address)
{
    struct reader *reader = context;
    uint64_t page = address & -(uint64_t)PAGE_BYTES;
    if (page != reader->page_address)
        reader->page_address = read_remote(reader->tid, page, reader->page, PAGE_BYTES) ? page : 0;
    return reader->page_address ? reader->page[address % PAGE_BYTES / sizeof(uint64_t)] : 0;
}

/* A call from another module goes to a jump through a slot, perhaps after endbr64 and bnd. */
static bool is_stub(const struct reader *reader, uint64_t address)
{
    uint8_t code[7];
    return read_remote(reader->tid, address, code, sizeof code) &&
           memmem(code, sizeof code, "\xff\x25", 2);
}

/* Where the call before `return_address` goes; CALL_IS_INDIRECT; or 0 if there is no call. */
static uint64_t call_target(const struct reader *reader, uint64_t return_address)
{
    enum { CALL = 0xe8, INDIRECT = 0xff, OPERATION_BITS = 0x38, INDIRECT_CALL = 0x10 };
    uint8_t code[7];
    if (!read_remote(reader->tid, return_address - sizeof code, code, sizeof code))
        return 0;
    if (code[2] == CALL) {
        int32_t distance;
        memcpy(&distance, code + 3, sizeof distance);
        return return_address + (uint64_t)(int64_t)distance;
    }
    for (size_t i = 0; i + 1 < sizeof code; i++) {
        if (code[i] == INDIRECT && (code[i + 1] & OPERATION_BITS) == INDIRECT_CALL)
            return CALL_IS_INDIRECT;
    }
    return 0;
}

/* Whether such a call could have entered the function at `pc`. */
static bool could_enter(const struct reader *reader, uint64_t target, uint64_t pc)
{
    if (target == CALL_IS_INDIRECT)
        return true;
    return module_at(reader->code, target) == module_at(reader->code, pc)
               ? pc - target < MAX_FUNCTION_BYTES
               : is_stub(reader, target);
}

/* Whether a frame pointer leads, from caller to caller, to code that does without one. */
static bool leads_out(struct reader *reader, uint64_t bp)
{
    for (unsigned depth = 0; depth < MAX_FRAMES_TO_CHECK; depth++) {
        unsigned kind = rule_at(reader, load(reader, bp + sizeof bp) - 1).kind;
        if (kind != UNWIND_FROM_BP)
            return kind != UNWIND_END;
        uint64_t caller = load(reader, bp);
        if (caller <= bp || caller % sizeof bp)
            return false;
        bp = caller;
    }
    return true;
}

/* Just after the "mov %rsp, %rbp" of the function at `pc`; 0 if it is not found. */
static uint64_t find_prologue(struct reader *reader, uint64_t pc)
{
    uint64_t recent = 0;
    for (uint64_t at = pc; pc - at < MAX_FUNCTION_BYTES && at; at--) {
        recent = recent << 8 | (load(reader, at & -UINT64_C(8)) >> at % 8 * 8 & 0xff);
        if (!reader->page_address)
            break;
        if ((recent & 0xffffff) == 0xe58948 && rule_at(reader, at).kind == UNWIND_FROM_SP)
            return at + 3;
    }
    return 0;
}

/* What the function at `pc` takes from rsp for its variables, which hold stale return addresses. */
static uint64_t variables_size(struct reader *reader, uint64_t start, uint64_t pc)
{
    uint8_t code[48];
    if (!start || !read_remote(reader->tid, start, code, sizeof code))
        return 0;
    for (size_t i = 0; i + 7 <= sizeof code && start + i < pc; i++) {
        int32_t size = code[i + 3] & INT8_MAX;
        if (memcmp(code + i, "\x48\x81\xec", 3) == 0)
            memcpy(&size, code + i + 3, sizeof size);
        else if (memcmp(code + i, "\x48\x83\xec", 3) != 0)
            continue;
        return size > 0 ? (uint64_t)size : 0;
    }
    return 0;
}

static struct unwind_rule visit_on_trial(void *context, uint64_t pc)
{
    struct reader *reader = context;
    struct unwind_rule rule = ++reader->trial_steps > MAX_TRIAL_STEPS
                                  ? (struct unwind_rule){.kind = UNWIND_END}
                                  : rule_at(reader, pc);
    reader->trial_has_ended = rule.kind == UNWIND_END;
    return rule;
}

/* Whether the callers that a frame pointer implies can be unwound to the start of the thread. */
static bool reaches_start(struct reader *reader, uint64_t bp)
{
    struct unwind_registers caller = {load(reader, bp + sizeof bp) - 1, bp + 2 * sizeof bp,
                                      .bp = load(reader, bp)};
    return unwind_interrupted(&(struct unwind_target){visit_on_trial, load, NULL, reader},
                              caller) &&
           reader->trial_has_ended; /* and did not just meet a zero */
}

/* /proc does not give rbp. It points at the caller's rbp, with a return address above. */
static uint64_t guess_bp(void *context, uint64_t pc, uint64_t sp)
{
    struct reader *reader = context;
    uint64_t prologue = find_prologue(reader, pc);
    uint64_t first_possible = 0;
    sp += variables_size(reader, prologue, pc);
    for (uint64_t bp = (sp + 15) & -UINT64_C(16); bp < sp + MAX_FRAME_BYTES; bp += 16) {
        uint64_t return_address = load(reader, bp + sizeof bp);
        if (!reader->page_address)
            break;
        uint64_t target = leads_out(reader, bp) ? call_target(reader, return_address) : 0;
        if (!target || !could_enter(reader, target, pc))
            continue;
        if (bp - sp <= MAX_PUSHED_BYTES)
            return bp;
        /* Space that the prologue does not explain, as from alloca, may hold old frames. */
        reader->stack->is_in_doubt = true;
        bool is_its_call = prologue && prologue - target <= MAX_PROLOGUE_BYTES;
        if (is_its_call && reaches_start(reader, bp))
            return bp;
        if (!is_its_call && !first_possible && reaches_start(reader, bp))
            first_possible = bp;
    }
    return first_possible;
}

static void release(struct remote_module *module)
{
    if (module->image.size)
        munmap((void *)module->image.start, module->image.size);
    *module = (struct remote_module){0};
}

void remote_code_follow(struct remote_code *code, const struct profile *profile)
{
    const struct stacks *stacks = profile->stacks;
    for (size_t i = 0; i < MAX_MODULES && stacks->module_base + i < stacks->modules.count; i++) {
        const struct module_row *row =
            ARRAY_AT(&stacks->modules, struct module_row, stacks->module_base + i);
        struct remote_module *module = array_reach(&code->modules, sizeof *module, i);
        if (!module)
            return;
        bool is_loaded = row->head_size && !loads_is_unloaded(profile, stacks->module_base + i);
        if (!is_loaded || module->bias != row->base)
            release(module);
        if (!is_loaded || module->is_loaded)
            continue;
        const char *path = texts_get(profile, row->path);
        module->is_loaded = true;
        module->bias = row->base;
        module->is_agent = strstr(path, "libtapline-agent");
        module->image.is_glibc = glibc_library_of(path) != GLIBC_NONE;
    }
}

void blocked_stack_read(struct remote_code *code, struct task task, const struct task_stop *stop,
                        struct blocked_stack *out)
{
    ARRAY_EACH (&code->modules, struct remote_module, module) {
        if (module->is_loaded && !module->is_measured)
            measure(task, module);
    }
    out->depth = 0;
    out->is_in_doubt = false;
    struct reader reader = {code, task.tid, .stack = out};
    bool has_ended = unwind_interrupted(&(struct unwind_target){visit, load, guess_bp, &reader},
                                        (struct unwind_registers){stop->pc, stop->sp, .bp = 0});
    if (!has_ended || !reader.page_address)
        out->frames[out->depth++] = location_key(0, reader.is_cut ? MARK_CUT : MARK_LOST);
}

void remote_code_deinit(struct remote_code *code)
{
    ARRAY_EACH (&code->modules, struct remote_module, module)
        release(module);
    array_deinit(&code->modules);
}
