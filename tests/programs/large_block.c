/* Speaks as a forwarder to the socket on its stdout: a hello, a block of the given size, an end. */
#include "protocol/codec.h"
#include "protocol/frame.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint8_t block[FRAME_MAX_PAYLOAD + EVENT_MAX_TEXT];

static void send_event(struct frame frame, const struct event *event)
{
    frame.size = (uint32_t)(codec_put_event(&(struct codec){0}, block, event) - block);
    frame_write(STDOUT_FILENO, &frame, block);
}

int main(int argc, char **argv)
{
    enum { KIND_TO_SKIP = 200 };
    if (argc != 3)
        return 2;
    struct event process = {
        .kind = EVENT_PROCESS, .field = {[PROCESS_PID] = 1}, .text = "large", .text_size = 5};
    frame_write(STDOUT_FILENO, &(struct frame){FRAME_FORWARD, .size = (uint32_t)strlen(argv[1])},
                argv[1]);
    send_event((struct frame){.kind = FRAME_HELLO}, &process);
    send_event((struct frame){.kind = FRAME_CONTEXT}, &process);
    frame_write(STDOUT_FILENO,
                &(struct frame){KIND_TO_SKIP, .size = (uint32_t)strtoul(argv[2], NULL, 10)}, block);
    send_event((struct frame){FRAME_CONTEXT, .position = 1},
               &(struct event){.kind = EVENT_END, .field = {STATE_EXITED}});
    return 0;
}
