/* A copy-on-write image of a frozen process: an idle child, which is scanned while it runs on. */
#ifndef DAEMON_INSPECT_SCAN_IMAGE_H
#define DAEMON_INSPECT_SCAN_IMAGE_H

#include "daemon/inspect/scan/freeze.h"

struct image {
    bool is_wanted;
    pid_t pid; /* 0 if there is none */
};

/* After freeze_prepare, which gave `thread`: decides whether an image pays, and has room. */
void image_plan(struct image *image, const struct freeze *freeze, pid_t thread);
/* While the process is frozen. False where it is better to scan the process itself. */
bool image_make(struct image *image, struct freeze *freeze);
/* After freeze_end. False if the image has died. */
bool image_await(const struct image *image, const struct freeze *freeze);

#endif
