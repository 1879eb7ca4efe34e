#include "clients/top/terminal.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/program.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

enum { DEFAULT = -1, ESCAPE_DELAY_MS = 25, MAX_SIDE = 500, FULL_PALETTE = 256 };

static const struct look {
    short ink, paper;
    attr_t with_color, without;
    short fine_paper; /* if there are 256 colors */
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {DEFAULT, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [STYLE_FAINT] = {DEFAULT, DEFAULT, A_DIM, A_DIM, 0},
    [STYLE_STRONG] = {DEFAULT, DEFAULT, A_BOLD, A_BOLD, 0},
    [STYLE_GOOD] = {COLOR_GREEN, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [STYLE_NOTICE] = {COLOR_YELLOW, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [STYLE_BAD] = {COLOR_RED, DEFAULT, A_BOLD, A_BOLD, 0},
    [STYLE_ACCENT] = {COLOR_CYAN, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [STYLE_ALARM] = {COLOR_WHITE, COLOR_RED, A_BOLD, A_REVERSE | A_BOLD, 0},
    [STYLE_TITLES] = {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE, 0},
    [STYLE_SORTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_UNDERLINE | A_BOLD, 0},
    [STYLE_SELECTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE, 0},
    {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_UNDERLINE, 221},
    {COLOR_BLACK, COLOR_RED, A_NORMAL, A_UNDERLINE, 209},
    {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_UNDERLINE, 214},
    {COLOR_BLACK, COLOR_RED, A_NORMAL, A_UNDERLINE, 203},
    {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_UNDERLINE, 179},
    {COLOR_BLACK, COLOR_RED, A_NORMAL, A_UNDERLINE, 208},
};

static const struct {
    int code, key;
} special_keys[] = {
    {KEY_UP, PRESS_UP},           {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
    {KEY_RIGHT, PRESS_RIGHT},     {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
    {KEY_HOME, PRESS_HOME},       {KEY_END, PRESS_END},       {KEY_BTAB, PRESS_BACK_TAB},
    {KEY_BACKSPACE, PRESS_ERASE}, {KEY_F(1), PRESS_F1},       {KEY_ENTER, '\n'},
};

static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

static struct {
    SCREEN *screen;
    FILE *in, *out;
    bool colored;
    sigset_t usual_mask;
    struct sigaction earlier[NSIG];
} terminal;

static volatile sig_atomic_t ending_signal;

bool terminal_takes_unicode(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return MB_CUR_MAX > 1 && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
    }
    return false;
}

bool terminal_is_usable(int fd)
{
    const char *kind = getenv("TERM");
    return isatty(fd) && kind && *kind && strcmp(kind, "dumb") != 0;
}

/* Under `run`, the earlier handler passes the signal on to the program. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    bool passed_on = terminal.earlier[number].sa_flags & SA_SIGINFO;
    if (passed_on)
        terminal.earlier[number].sa_sigaction(number, info, context);
    bool only_for_program = passed_on && (number == SIGUSR1 || number == SIGUSR2);
    if (number != SIGWINCH && !only_for_program)
        ending_signal = number;
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    bool was_sent = info->si_code <= 0 && info->si_pid != getpid();
    if (was_sent && terminal.earlier[number].sa_flags & SA_SIGINFO) {
        on_signal(number, info, context);
        return;
    }
    endwin(); // NOLINT(bugprone-signal-handler,cert-sig30-c): nothing is left to lose
    sigaction(number, &terminal.earlier[number], NULL);
    raise(number);
}

static void set_handler(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, &terminal.earlier[number]);
}

static void catch_signal(int number, sigset_t *blocked)
{
    sigaction(number, NULL, &terminal.earlier[number]);
    if (terminal.earlier[number].sa_handler == SIG_IGN && number != SIGWINCH)
        return;
    set_handler(number, on_signal);
    sigaddset(blocked, number);
}

/* They come only in terminal_wait, so none slips in between a check and the wait. */
static void catch_signals(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    catch_signal(SIGWINCH, &blocked);
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        catch_signal(endings[i], &blocked);
    for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
        set_handler(crashes[i], on_crash);
    /* Curses handles Ctrl-Z only if nothing else does. */
    sigaction(SIGTSTP, NULL, &terminal.earlier[SIGTSTP]);
    if (terminal.earlier[SIGTSTP].sa_flags & SA_SIGINFO)
        signal(SIGTSTP, SIG_DFL);
    sigprocmask(SIG_BLOCK, &blocked, &terminal.usual_mask);
}

static void release_signals(void)
{
    sigaction(SIGWINCH, &terminal.earlier[SIGWINCH], NULL);
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        sigaction(endings[i], &terminal.earlier[endings[i]], NULL);
    for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
        sigaction(crashes[i], &terminal.earlier[crashes[i]], NULL);
    /* That of curses would bring the screen back after a stop. */
    sigaction(SIGTSTP, &terminal.earlier[SIGTSTP], NULL);
    sigprocmask(SIG_SETMASK, &terminal.usual_mask, NULL);
}

static void choose_colors(void)
{
    const char *refusal = getenv("NO_COLOR");
    terminal.colored =
        !(refusal && *refusal) && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short style = 1; terminal.colored && style < STYLE_COUNT; style++) {
        const struct look *look = &looks[style];
        init_pair(
            style, look->ink,
            (short)(look->fine_paper && COLORS >= FULL_PALETTE ? look->fine_paper : look->paper));
    }
}

static FILE *open_copy(int fd, const char *mode)
{
    return fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), mode);
}

/* The release brings descriptions of terminals, for a system that has none. */
static SCREEN *open_screen(void)
{
    SCREEN *screen = newterm(NULL, terminal.out, terminal.in);
    char bundled[PATH_MAX];
    if (screen || !program_beside("/proc/self/exe", "../share/tapline/terminfo", bundled))
        return screen;
    /* By descriptor, because curses would split the path at a colon. */
    int folder = open(bundled, O_PATH | O_CLOEXEC);
    snprintf(bundled, sizeof bundled, "/proc/self/fd/%d", folder);
    setenv("TERMINFO", bundled, true);
    screen = newterm(NULL, terminal.out, terminal.in);
    io_close(&folder);
    return screen;
}

int terminal_open(int fd, struct error *error)
{
    catch_signals();
    /* Standard input may be a recording, or the input of a program. */
    terminal.in = isatty(STDIN_FILENO) ? open_copy(STDIN_FILENO, "r") : fopen("/dev/tty", "re");
    terminal.out = open_copy(fd, "w");
    int rc = terminal.in && terminal.out ? 0 : error_system(error, "cannot open the terminal");
    /* These variables would pin the size for good. */
    use_env(false);
    use_tioctl(true);
    if (rc == 0 && !(terminal.screen = open_screen()))
        rc = error_set(error, -EIO, "the terminal type '%s' is not known here; try TERM=xterm",
                       getenv("TERM"));
    if (rc < 0) {
        terminal_close();
        return rc;
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    /* Terminals differ from their descriptions most often in these two. */
    define_key("\033[1~", KEY_HOME);
    define_key("\033[4~", KEY_END);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    mouseinterval(0);
    choose_colors();
    return 0;
}

void terminal_close(void)
{
    if (terminal.screen) {
        endwin();
        delscreen(terminal.screen);
    }
    if (terminal.in)
        fclose(terminal.in);
    if (terminal.out)
        fclose(terminal.out);
    release_signals();
    if (ending_signal && terminal.earlier[ending_signal].sa_handler == SIG_DFL)
        raise(ending_signal);
}

void terminal_size(int *width, int *height)
{
    struct winsize window = {0};
    ioctl(fileno(terminal.out), TIOCGWINSZ, &window);
    if (window.ws_row && window.ws_col && is_term_resized(window.ws_row, window.ws_col)) {
        resize_term(window.ws_row, window.ws_col);
        clear();
    }
    *width = MIN(COLS, MAX_SIDE);
    *height = MIN(LINES, MAX_SIDE);
}

void terminal_show(const struct canvas *canvas)
{
    for (int y = 0; y < canvas->height; y++) {
        cchar_t line[MAX_SIDE];
        int count = 0;
        for (int x = 0; x < canvas->width; x++) {
            const struct cell *cell = canvas_cell(canvas, y, x);
            const struct look *look = &looks[cell->style];
            if (cell->letter)
                setcchar(&line[count++], (wchar_t[]){cell->letter, 0},
                         terminal.colored ? look->with_color : look->without,
                         (short)(terminal.colored ? cell->style : 0), NULL);
        }
        mvadd_wchnstr(y, 0, line, count);
    }
    refresh();
}

bool terminal_wait(struct pollfd *fds, size_t count, int timeout_ms)
{
    fds[0] = (struct pollfd){fileno(terminal.in), POLLIN, 0};
    struct timespec timeout = clock_timespec((uint64_t)timeout_ms * NS_PER_MS);
    ppoll(fds, count, timeout_ms < 0 ? NULL : &timeout, &terminal.usual_mask);
    return !ending_signal && !(fds[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

static struct press read_mouse(const struct canvas *shown)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (struct press){0};
    if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
        return (struct press){event.bstate & BUTTON4_PRESSED ? PRESS_WHEEL_UP : PRESS_WHEEL_DOWN,
                              0};
    const struct cell *cell = canvas_cell(shown, event.y, event.x);
    return cell && event.bstate & BUTTON1_PRESSED ? cell->click : (struct press){0};
}

/* Curses passes on a sequence that it does not know, and its letters must not act as keys. */
static bool skip_sequence(void)
{
    wint_t code;
    int kind = get_wch(&code);
    if (kind == OK && (code == '[' || code == 'O')) {
        while (get_wch(&code) == OK && code < '@')
            continue;
        return true;
    }
    if (kind == OK)
        unget_wch((wchar_t)code);
    else if (kind == KEY_CODE_YES)
        ungetch((int)code);
    return false;
}

bool terminal_read(const struct canvas *shown, struct press *out)
{
    wint_t code;
    int kind = get_wch(&code);
    if (kind == ERR)
        return false;
    *out = (struct press){0};
    if (kind == OK && !(code == PRESS_ESCAPE && skip_sequence()))
        out->key = code == '\b' || code == 0x7f ? PRESS_ERASE : (int)code;
    if (kind == OK && code == ('L' & 0x1f))
        clearok(curscr, true);
    if (kind == KEY_CODE_YES && code == KEY_MOUSE)
        *out = read_mouse(shown);
    for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_SIZE(special_keys); i++)
        out->key = special_keys[i].code == (int)code ? special_keys[i].key : out->key;
    return true;
}
