#include "protocol/settings.h"

#include "common/io.h"
#include "common/strings.h"
#include "protocol/shared.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct field {
    const char *label;
    size_t offset;
} fields[] = {
    {"mode=", offsetof(struct settings, mode)},
    {"sample=", offsetof(struct settings, sample_bytes)},
    {"hz=", offsetof(struct settings, cpu_hz)},
    {"wall=", offsetof(struct settings, wall)},
    {"stall=", offsetof(struct settings, max_stall_ms)},
    {"share=", offsetof(struct settings, max_stall_ppm)},
    {"patient=", offsetof(struct settings, patient)},
    {"run=", offsetof(struct settings, run)},
    {"root=", offsetof(struct settings, root_pid)},
    {"children=", offsetof(struct settings, children)},
    {"hidden=", offsetof(struct settings, hidden)},
    {"attached=", offsetof(struct settings, attached)},
    {"agent=", offsetof(struct settings, agent_key)},
    {"loader=", offsetof(struct settings, loader_key)},
    {"scan=", offsetof(struct settings, exit_scan)},
    {"rss=", offsetof(struct settings, judges_rss)},
    {"symbols=", offsetof(struct settings, has_symbols)},
    {"daemon=", offsetof(struct settings, daemon_pid)},
    {"owner=", offsetof(struct settings, daemon_uid)},
    {"tracer=", offsetof(struct settings, own_tracer)},
    {"traced=", offsetof(struct settings, traced_pid)},
    {"hello=", offsetof(struct settings, hello_fd)},
    {"cookie=", offsetof(struct settings, hello_cookie)},
    {"client=", offsetof(struct settings, client_pid)},
    {"page=", offsetof(struct settings, page_fd)},
    {"inode=", offsetof(struct settings, page_inode)},
};

static const char mono_label[] = "mono=";
/* Comes last and takes the rest, since a path may hold commas. */
static const char socket_label[] = "socket=";

bool settings_debug(const char *word)
{
    const char *list = getenv("TAPLINE_DEBUG");
    return list && strstr(list, word);
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){.mode = classes_default(),
                                  .cpu_hz = SAMPLING_DEFAULT_HZ,
                                  .max_stall_ms = 5000,
                                  .max_stall_ppm = SETTINGS_ALL_PPM,
                                  .patient = settings_debug("patient"),
                                  .children = 1};

    /* The kernel takes the TSC off this list when it finds the processors' counters apart. */
    char sources[256];
    io_read_text("/sys/devices/system/clocksource/clocksource0/available_clocksource", sources,
                 sizeof sources);
    if ((strncmp(sources, "tsc ", 4) != 0 && !strstr(sources, " tsc ")) || settings_debug("no-tsc"))
        settings->mode |= MODE_COUNTER;
    if (settings_debug("check-stacks"))
        settings->mode |= MODE_CHECKED;
}

void settings_format(const struct settings *settings, char text[SETTINGS_MAX_TEXT])
{
    size_t used = 0;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        uint64_t value = *(const uint64_t *)((const char *)settings + fields[i].offset);
        used += (size_t)snprintf(text + used, SETTINGS_MAX_TEXT - used, "%s%" PRIu64 ",",
                                 fields[i].label, value);
    }
    snprintf(text + used, SETTINGS_MAX_TEXT - used, "%s%s,%s%s", mono_label, settings->mono,
             socket_label, settings->socket);
}

void settings_parse(const char *text, struct settings *settings)
{
    for (; *text; text += strcspn(text, ","), text += *text == ',') {
        if (string_starts_with(text, socket_label)) {
            string_copy(settings->socket, sizeof settings->socket, text + strlen(socket_label));
            return;
        }
        if (string_starts_with(text, mono_label)) {
            const char *value = text + strlen(mono_label);
            string_copy(settings->mono, MIN(sizeof settings->mono, strcspn(value, ",") + 1), value);
        }
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
            size_t length = strlen(fields[i].label);
            if (strncmp(text, fields[i].label, length) == 0)
                *(uint64_t *)((char *)settings + fields[i].offset) =
                    strtoull(text + length, NULL, 10);
        }
    }
}

uint64_t settings_parse_run(const char *text)
{
    static const char label[] = ",run=";
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}
