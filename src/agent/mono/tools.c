#include "agent/mono/tools.h"

#include "agent/core/stream/definitions.h"

bool tools_put_pair(struct event event, const char *first, const char *second)
{
    return tools_put_with_origin(event, first, second, NULL);
}

bool tools_put_with_origin(struct event event, const char *first, const char *second,
                           const struct origin *origin)
{
    static char text[EVENT_MAX_TEXT];
    char *end = mempcpy(text, first, strnlen(first, sizeof text / 2 - 1));
    *end++ = '\0';
    end = mempcpy(end, second, strnlen(second, sizeof text / 2));
    event.text = text;
    event.text_size = origin_append(text, (size_t)(end - text), sizeof text, origin);
    return definitions_put(&event);
}
