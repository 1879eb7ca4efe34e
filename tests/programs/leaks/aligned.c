/* Takes and frees a block by each function that aligns it. */
#include "../keep.h"

#include <malloc.h>
#include <stdlib.h>

int main(void)
{
    for (size_t alignment = 32; alignment <= 4096; alignment *= 2) {
        void *block = NULL;
        if (posix_memalign(&block, alignment, 100) != 0)
            return 1;
        free(keep(block));
        free(keep(memalign(alignment, 100)));
        free(realloc(keep(aligned_alloc(alignment, alignment)), 9000));
    }
    free(keep(valloc(100)));
    free(keep(pvalloc(100)));
    return 0;
}
