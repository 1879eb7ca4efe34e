#include "common/strings.h"

void string_append(char *string, size_t size, const char *separator, const char *format, ...)
{
    size_t used = strlen(string);
    snprintf(string + used, size - used, "%s", used ? separator : "");
    used = strlen(string);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(string + used, size - used, format, arguments);
    va_end(arguments);
}
