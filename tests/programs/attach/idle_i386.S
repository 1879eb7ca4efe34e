/* A 32-bit program that writes a line and then waits for a signal. It needs no C library. */
    .globl _start
_start:
    mov $4, %eax
    mov $1, %ebx
    mov $line, %ecx
    mov $2, %edx
    int $0x80
    mov $29, %eax
    int $0x80
line:
    .ascii "0\n"
