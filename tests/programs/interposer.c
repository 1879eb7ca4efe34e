/*
 * A preloaded library in the manner of libfaketime, fakeroot and libeatmydata. It defines each
 * function of NAMES, passes the call on, and ends the process if the caller is the agent. A hook
 * that passes the program's call on is no such caller, so the program must call none of them.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>

#ifndef NAMES
#define NAMES "mmap"
#endif

__attribute__((used)) static void *check(const char *name, void *caller)
{
    Dl_info module;
    const char *path = dladdr(caller, &module) ? module.dli_fname : "";
    for (; *path; path++) {
        if (path[0] != '-' || path[1] != 'a' || path[2] != 'g' || path[3] != 'e')
            continue;
        long length = 0, call = 1;
        while (((const volatile char *)name)[length])
            length++;
        __asm__ volatile("syscall" : "+a"(call) : "D"(2), "S"(name), "d"(length) : "rcx", "r11");
        __builtin_trap();
    }
    return dlsym(RTLD_NEXT, name);
}

__asm__(".irp name, " NAMES "\n"
        ".section .rodata\n"
        "1: .asciz \"\\name\"\n"
        ".text\n"
        ".globl \\name\n"
        ".type \\name, @function\n"
        "\\name:\n"
        "push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %rax\n"
        "lea 1b(%rip), %rdi\n"
        "mov 56(%rsp), %rsi\n"
        "call check\n"
        "mov %rax, %r11\n"
        "pop %rax; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi\n"
        "jmp *%r11\n"
        ".endr");
