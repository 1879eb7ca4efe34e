#include "agent/native/builtin/detours.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/modules.h"
#include "agent/native/builtin/fast_hooks.h"

#include <cpuid.h>
#include <string.h>
#include <sys/mman.h>

enum { JUMP = 0xe9, JUMP_BYTES = 5, PLACES_TO_TRY = 64, SAVED_RESULT = 8 };

/* The program jumps to `thunk`, and the hook calls `trampoline`. */
struct detour_code {
    alignas(64) uint8_t thunk[32];
    uint8_t trampoline[sizeof(uint32_t) + PLAN_MAX_MOVED];
};

INTERNAL extern const char keeping_stub[];
INTERNAL bool keeping_stub_has_xsave;
INTERNAL void keeping_stub_called(const struct entry *entry, uintptr_t *saved,
                                  const uint64_t *frame);

/*
 * For `keeps_registers`. The thunk has made a frame and pushed the entry. The mask 0xe6 stands for
 * the registers of SSE, AVX and AVX-512, which end 2,688 bytes into the area.
 */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".globl keeping_stub\n"
        ".hidden keeping_stub\n"
        ".type keeping_stub, @function\n"
        "keeping_stub:\n"
        ".cfi_startproc\n"
        ".cfi_def_cfa %rbp, 16\n"
        ".cfi_offset %rbp, -16\n"
        "endbr64\n"
        ".irp name, rax, r11, r10, r9, r8, rcx, rdx, rsi, rdi\n"
        "push %\\name\n"
        ".endr\n"
        "mov %rsp, %rsi\n"
        "sub $2688, %rsp\n"
        "and $-64, %rsp\n"
        "xor %edx, %edx\n"
        ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568\n"
        "mov %rdx, \\offset(%rsp)\n"
        ".endr\n"
        "mov $0xe6, %eax\n"
        "cmpb $0, keeping_stub_has_xsave(%rip)\n"
        "je 1f\n"
        "xsave (%rsp)\n"
        "jmp 2f\n"
        "1: fxsave (%rsp)\n"
        "2: mov -8(%rbp), %rdi\n"
        "mov %rbp, %rdx\n"
        "call keeping_stub_called\n"
        "xor %edx, %edx\n"
        "mov $0xe6, %eax\n"
        "cmpb $0, keeping_stub_has_xsave(%rip)\n"
        "je 1f\n"
        "xrstor (%rsp)\n"
        "jmp 2f\n"
        "1: fxrstor (%rsp)\n"
        "2: lea -80(%rbp), %rsp\n"
        ".irp name, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax\n"
        "pop %\\name\n"
        ".endr\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        ".cfi_restore %rbp\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size keeping_stub, . - keeping_stub\n"
        ".popsection");
/* clang-format on */

void keeping_stub_called(const struct entry *entry, uintptr_t *saved, const uint64_t *frame)
{
    uintptr_t result = entry_hook_call(entry, saved, frame);
    if (entry->point->action != ENTRY_FREE)
        saved[SAVED_RESULT] = result;
}

static bool has_xsave(void)
{
    unsigned a;
    unsigned b;
    unsigned c;
    unsigned d;
    return __get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE;
}

/* Without one, the instruction does nothing. */
static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer)); /* rdsspq %rax */
    return pointer;
}

/* Within reach of a jump, and below the program, since its break grows above. */
static struct detour_code *map_near_program(size_t size)
{
    uintptr_t address = (uintptr_t)modules_header(_r_debug.r_map);
    for (unsigned tries = 0; tries < PLACES_TO_TRY && address > size; tries++) {
        address -= size;
        void *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (memory != MAP_FAILED)
            return memory;
    }
    return NULL;
}

static bool add_distance(uint8_t *field, int64_t more)
{
    int32_t distance;
    memcpy(&distance, field, sizeof distance);
    bool fits = !__builtin_add_overflow(distance, more, &distance);
    memcpy(field, &distance, sizeof distance);
    return fits;
}

static bool write_trampoline(uint8_t *code, const struct detour *detour, uintptr_t function)
{
    code = mempcpy(code, (uint8_t[]){0xf3, 0x0f, 0x1e, 0xfa}, sizeof(uint32_t)); /* endbr64 */
    memcpy(code, detour->moved, detour->moved_size);
    bool fits = true;
    for (size_t i = 0; i < detour->fixup_count; i++)
        fits &= add_distance(code + detour->fixups[i], (int64_t)(function - (uintptr_t)code));
    return fits;
}

static bool write_thunk(uint8_t *code, const struct entry *entry, bool keeps_registers)
{
    uintptr_t hook = keeps_registers ? (uintptr_t)keeping_stub : (uintptr_t)fast_hook_for(entry);
    if (keeps_registers) {
        /* push %rbp; mov %rsp, %rbp; push 14(%rip), which is the word after the hook's address */
        code = mempcpy(code, (uint8_t[]){0x55, 0x48, 0x89, 0xe5, 0xff, 0x35, 14, 0, 0, 0}, 10);
        memcpy(code + 14, &(uintptr_t){(uintptr_t)entry}, sizeof(uintptr_t));
    } else if (hook) {
        code = mempcpy(code, (uint8_t[]){0x49, 0xb9}, 2); /* movabs $entry, %r9 */
        code = mempcpy(code, &(uintptr_t){(uintptr_t)entry}, sizeof(uintptr_t));
    } else {
        hook = entry->point->action == ENTRY_MAP
                   ? (uintptr_t)dynsym_address(dynsym_own_module(), entry->point->name)
                   : entry_hook_create(entry);
    }
    code = mempcpy(code, (uint8_t[]){0xff, 0x25, 0, 0, 0, 0}, 6); /* jmp *0(%rip) */
    memcpy(code, &hook, sizeof hook);
    return hook;
}

const char *detours_create(const struct hook_plan *plan, uintptr_t bias, struct entry *entries,
                           struct code_patch *patches)
{
    if (has_shadow_stack())
        return "it uses a shadow stack";
    keeping_stub_has_xsave = has_xsave();
    size_t size =
        (plan->hook_count * sizeof(struct detour_code) + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
    struct detour_code *codes = map_near_program(size);
    bool fits = codes;
    for (size_t i = 0; fits && i < plan->hook_count; i++) {
        const struct planned_hook *hook = &plan->hooks[i];
        uintptr_t function = bias + hook->detour.address;
        entries[i].address = (uintptr_t)codes[i].trampoline;
        entries[i].malloc = hook->is_malloc_first ? (uintptr_t)codes[0].trampoline : 0;
        patches[i] =
            (struct code_patch){function, JUMP_BYTES, hook->detour.displaced_size, .jump = {JUMP}};
        memcpy(patches[i].original, hook->detour.displaced, JUMP_BYTES);
        fits = write_trampoline(codes[i].trampoline, &hook->detour, function) &&
               write_thunk(codes[i].thunk, &entries[i], hook->keeps_registers) &&
               add_distance(patches[i].jump + 1,
                            (int64_t)((uintptr_t)codes[i].thunk - function - JUMP_BYTES));
    }
    if (fits && mprotect(codes, size, PROT_READ | PROT_EXEC) == 0)
        return NULL;
    if (codes)
        munmap(codes, size);
    return fits ? "the system does not let it make code" : "there is no room near its code";
}
