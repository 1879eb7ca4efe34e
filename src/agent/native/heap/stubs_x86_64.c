#include "agent/native/heap/stubs_x86_64.h"

#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

/* clang-format off */
__asm__(".pushsection .text\n"
        ".globl stubs\n"
        ".hidden stubs\n"
        ".type stubs, @function\n"
        ".balign " NUMBER(STUB_BYTES) "\n"
        "stubs:\n"
        ".cfi_startproc\n"
        ".set .Lstub_index, 0\n"
        ".rept " NUMBER(STUB_COUNT) "\n"
        "endbr64\n"
        "mov $.Lstub_index, %eax\n"
        "jmp 1f\n"
        ".balign " NUMBER(STUB_BYTES) "\n"
        ".set .Lstub_index, .Lstub_index + 1\n"
        ".endr\n"

        "1: push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "push %r9\n"
        "push %r8\n"
        "push %rcx\n"
        "push %rdx\n"
        "push %rsi\n"
        "push %rdi\n"
        "mov %eax, %edi\n"
        "mov %rsp, %rsi\n"
        "mov %rbp, %rdx\n"
        "call stub_called\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size stubs, . - stubs\n"
        ".popsection");
/* clang-format on */
