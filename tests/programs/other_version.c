/*
 * Says hello through the run's hello socket as an agent of protocol version 999 would, or with an
 * argument as one of another release that looks for its daemon.
 */
#include "common/hash.h"
#include "protocol/frame.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    uint8_t header[56] = {0x89, 'T', 'A', 'P', 999 % 256, 999 / 256, 1};
    if (argc > 1)
        memcpy(header + 4, (uint8_t[]){1, 0, FRAME_REJOIN}, 3);
    uint64_t checksum = hash_bytes(header, 52, 0);
    memcpy(header + 52, &checksum, 4);
    const char *settings = getenv("TAPLINE_AGENT");
    const char *hello_socket = settings ? strstr(settings, "hello=") : NULL;
    return !hello_socket ||
           write(atoi(hello_socket + strlen("hello=")), header, sizeof header) != sizeof header;
}
