/* Gathers the PER_IMAGE variables on pages of their own, which the kernel zeroes in a child. */
SECTIONS
{
    .per_image (NOLOAD) : ALIGN(4096)
    {
        HIDDEN(per_image_start = .);
        *(.bss.per_image)
        . = ALIGN(4096);
        HIDDEN(per_image_end = .);
    }
}
INSERT AFTER .bss;
