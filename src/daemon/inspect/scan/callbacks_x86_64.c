#include "daemon/inspect/scan/callbacks.h"

#include "common/strings.h"
#include "daemon/inspect/scan/lookups.h"
#include "decode/suppress/rules.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_INSTRUCTIONS = 16 };

void callbacks_find(struct callbacks *callbacks, struct session *session,
                    const struct shared_scan *shared)
{
    memcpy(callbacks->addresses, shared->exported_callbacks, sizeof callbacks->addresses);
    session_lock(session);
    const struct module_row *program =
        TABLE_ROW(&session->profile->stacks->modules, struct module_row, 0);
    uint64_t base = program ? program->base : 0;
    struct module_file *file = program ? lookups_open(session, session->profile, program) : NULL;
    session_unlock(session);
    static const uint64_t all[LSAN_CALLBACKS] = {LSAN_SUPPRESSIONS, LSAN_OPTIONS,
                                                 LSAN_IS_TURNED_OFF};
    struct symbol_answer answer =
        lookups_ask(session, file, (struct symbol_query){SYMBOLS_CALLBACKS, all, LSAN_CALLBACKS});
    for (struct symbol found; symbol_answer_next(&answer, &found) && found.index < LSAN_CALLBACKS;)
        callbacks->addresses[found.index] = base + found.start;
    array_deinit(&answer.bytes);
}

enum effect { NO_EFFECT, SETS_ZERO, SETS_NUMBER, SETS_ADDRESS, LOADS, RETURNS };

/* What compilers make of a function that returns a constant or a variable. */
static const struct instruction {
    const char *start;
    enum effect effect;
    size_t width; /* of what it loads */
} instructions[] = {
    {"\xf3\x0f\x1e\xfa", NO_EFFECT, 0}, /* endbr64 */
    {"\x55", NO_EFFECT, 0},             /* push %rbp */
    {"\x48\x89\xe5", NO_EFFECT, 0},     /* mov %rsp,%rbp */
    {"\x5d", NO_EFFECT, 0},             /* pop %rbp */
    {"\x31\xc0", SETS_ZERO, 0},         /* xor %eax,%eax */
    {"\xb8", SETS_NUMBER, 0},           /* mov $N,%eax */
    {"\x48\x8d\x05", SETS_ADDRESS, 0},  /* lea N(%rip),%rax */
    {"\x48\x8b\x05", LOADS, 8},         /* mov N(%rip),%rax */
    {"\x8b\x05", LOADS, 4},             /* mov N(%rip),%eax */
    {"\xc3", RETURNS, 0},               /* ret */
};

/* A stopped thread may hold any lock, so the function is read and not called. */
static bool evaluate(const struct memory *memory, uint64_t at, uint64_t *result)
{
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        char code[9] = "";
        if (!memory_read(memory, at, code, sizeof code - 1))
            return false;
        const struct instruction *known = instructions;
        while (!string_starts_with(code, known->start)) {
            if (++known == instructions + ARRAY_SIZE(instructions))
                return false;
        }
        if (known->effect == RETURNS)
            return true;
        int32_t operand = 0;
        size_t operand_size = known->effect > SETS_ZERO ? sizeof operand : 0;
        memcpy(&operand, code + strlen(known->start), operand_size);
        at += strlen(known->start) + operand_size;
        if (known->effect != NO_EFFECT)
            *result = known->effect == SETS_ADDRESS  ? at + (uint64_t)operand
                      : known->effect == SETS_NUMBER ? (uint32_t)operand
                                                     : 0;
        if (known->effect == LOADS &&
            !memory_read(memory, at + (uint64_t)operand, result, known->width))
            return false;
    }
    return false;
}

/* A string to free, or NULL. */
static char *read_text(struct callbacks *callbacks, const struct memory *memory,
                       enum lsan_callback which)
{
    uint64_t address = callbacks->answers[which];
    if (!address)
        return NULL;
    char *text = malloc(RULES_MAX_FILE + MEMORY_PAGE);
    for (size_t size = 0, more; text && size < RULES_MAX_FILE; size += more) {
        more = MEMORY_PAGE - (address + size) % MEMORY_PAGE;
        if (!memory_read(memory, address + size, text + size, more))
            break;
        if (memchr(text + size, '\0', more))
            return text;
    }
    free(text);
    error_format(&callbacks->trouble, 0, "the text of %s cannot be read",
                 lsan_callback_names[which]);
    return NULL;
}

/* LeakSanitizer looks for a relative path in the working directory, then beside the program. */
static void read_file(struct callbacks *callbacks, const char *name, pid_t thread, uid_t owner)
{
    char path[2 * PATH_MAX];
    char program[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/exe", thread);
    (void)!readlink(path, program, sizeof program - 1);
    snprintf(path, sizeof path, "/proc/%d/%s/%s", thread, *name == '/' ? "root" : "cwd", name);
    if (*name != '/' && access(path, F_OK) < 0)
        snprintf(path, sizeof path, "/proc/%d/root%.*s%s", thread,
                 (int)(basename(program) - program), program, name);
    char *text = NULL;
    struct stat file;
    /* Another user may have no right to the file, and a pipe could make the program wait. */
    if (owner != geteuid() || (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
        error_format(&callbacks->trouble, 0,
                     "the daemon does not open %.500s, which %s names; give it to --suppressions",
                     name, lsan_callback_names[LSAN_OPTIONS]);
    else if (rules_read_file(path, name, &callbacks->trouble, &text) == 0)
        (void)rules_parse(text, name, &callbacks->trouble, &callbacks->rules);
    free(text);
}

/* The options are NAME=VALUE, and a value may be quoted. The last of a name counts. */
static void read_options(struct callbacks *callbacks, char *text, pid_t thread, uid_t owner)
{
    static const char separators[] = " ,:\t\r\n";
    const char *file = "";
    for (char *value; text && (value = strchr(text, '='));) {
        const char *name = text + strspn(text, separators);
        *value++ = '\0';
        const char quote[] = {*value == '"' || *value == '\'' ? *value++ : '\0', '\0'};
        text = value;
        strsep(&text, *quote ? quote : separators);
        if (strcmp(name, "suppressions") == 0)
            file = value;
        if (strcmp(name, "detect_leaks") == 0)
            callbacks->turned_off_by = strchr("0nf", *value) ? "detect_leaks=0" : NULL;
    }
    if (*file)
        read_file(callbacks, file, thread, owner);
}

void callbacks_read(struct callbacks *callbacks, const struct memory *memory, pid_t thread,
                    uid_t owner)
{
    for (enum lsan_callback which = 0; which < LSAN_CALLBACKS; which++) {
        uint64_t answer = 0;
        if (!callbacks->addresses[which])
            continue;
        if (evaluate(memory, callbacks->addresses[which], &answer))
            callbacks->answers[which] = answer;
        else
            error_format(&callbacks->trouble, 0,
                         "%s computes its answer, so it counts only at exit and in the heapshots "
                         "that the program asks for",
                         lsan_callback_names[which]);
    }
    char *text = read_text(callbacks, memory, LSAN_OPTIONS);
    read_options(callbacks, text, thread, owner);
    free(text);
    if ((text = read_text(callbacks, memory, LSAN_SUPPRESSIONS)))
        (void)rules_parse(text, lsan_callback_names[LSAN_SUPPRESSIONS], &callbacks->trouble,
                          &callbacks->rules);
    free(text);
    if ((uint32_t)callbacks->answers[LSAN_IS_TURNED_OFF])
        callbacks->turned_off_by = lsan_callback_names[LSAN_IS_TURNED_OFF];
}
