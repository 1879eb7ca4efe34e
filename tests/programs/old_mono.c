/* Exports what every Mono does, and nothing of the profiler interface of version 6. */
void *mono_jit_init(const char *name);

/* What Tapline.cs calls. */
void tapline_mono_disable(const char *classes) __attribute__((weak));
void tapline_mono_heapshot(const char *name) __attribute__((weak));

void *mono_jit_init(const char *name)
{
    (void)name;
    return 0;
}

int main(void)
{
    tapline_mono_disable("alloc");
    tapline_mono_heapshot("none");
    return 0;
}
