SECTIONS
{
    /* Scalars then share a page or two, and do not each fault one in between large buffers. */
    .sorted_bss (NOLOAD) : { *(SORT_BY_ALIGNMENT(.bss.*)) }

    /* The PER_IMAGE variables, on pages of their own, which the kernel zeroes in a child. */
    .per_image (NOLOAD) : ALIGN(4096)
    {
        HIDDEN(per_image_start = .);
        *(.sbss.per_process)
        HIDDEN(per_process_end = .);
        *(SORT_BY_ALIGNMENT(.sbss.per_image))
        . = ALIGN(4096);
        HIDDEN(per_image_end = .);
    }
}
INSERT AFTER .bss;

/*
 * For the hooks that serve one version of a function only. The loader gives the first version here
 * to callers that name none, so that one stays empty.
 */
VERSION
{
    TAPLINE { local: hook_cond_*; hook_daemon; };
    GLIBC_2.2.5 { };
    GLIBC_2.3.2 { };
}
