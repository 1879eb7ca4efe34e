#include "clients/cli/launch_options.h"

OPTION(no_children, "run attach", "no-children", 0, OPTION_FLAG, NULL,
       "Do not profile the processes that it starts");
OPTION(enable, "run attach", "enable", 0, OPTION_TEXT, "LIST",
       "Classes of events to record, such as alloc or +cpu");
OPTION(paused, "run attach", "paused", 0, OPTION_FLAG, NULL,
       "Record nothing until 'tapline enable'");
OPTION(sample, "run attach", "sample", 0, OPTION_SIZE, "BYTES",
       "Record one allocation per BYTES, and estimate");
OPTION(max_stall, "run attach", "max-stall", 0, OPTION_COUNT, "MS",
       "Stop waiting for a silent daemon after this long");
OPTION(max_stall_share, "run attach", "max-stall-share", 0, OPTION_SHARE, "PERCENT",
       "Sample if waits for the daemon exceed this share");
OPTION(output, "run attach", "output", 'o', OPTION_TEXT, "FILE",
       "Record all events in FILE; %p stands for the pid");
OPTION(max_size, "run attach", "max-size", 0, OPTION_SIZE, "BYTES",
       "Stop the recording at this size");
OPTION(force, "run attach", "force", 0, OPTION_FLAG, NULL, "Replace an existing recording");
OPTION(cpu_rate, "run attach", "cpu-rate", 0, OPTION_COUNT, "HZ",
       "CPU samples a second; 100 by default");
OPTION(wall, "run attach", "wall", 0, OPTION_FLAG, NULL,
       "Sample threads while they are blocked too");
OPTION(heapshot, "run attach", "heapshot", 0, OPTION_TEXT, "WHEN",
       "Mono: take heapshots, such as 5gc,500ms,exit");
OPTION(cover, "run", "cover", 0, OPTION_TEXT, "NAMES",
       "Mono: the assemblies that 'coverage' counts");
OPTION(callspec, "run attach", "callspec", 0, OPTION_TEXT, "SPEC",
       "Mono: the methods that 'calls' counts");
OPTION(heapshot_every, "run attach", "heapshot-every", 0, OPTION_SECONDS, "SECONDS",
       "Take a heapshot this often");
OPTION(heapshot_at_rss, "run attach", "heapshot-at-rss", 0, OPTION_SIZE, "BYTES",
       "Take a heapshot when the RSS reaches this");
OPTION(fail_on_leak, "run", "fail-on-leak", 0, OPTION_OPTIONAL_TEXT, "GLOB",
       "Exit with 23 if a process (matching GLOB) leaked");
OPTION(leaks, "run", "leaks", 0, OPTION_FLAG, NULL,
       "Look for leaks as each process exits, even with -q");
OPTION(max_peak, "run", "max-peak", 0, OPTION_SIZE, "BYTES",
       "Exit with 23 if a process's heap ever exceeded BYTES");
OPTION(max_rss, "run", "max-rss", 0, OPTION_SIZE, "BYTES",
       "Exit with 23 if a process's RSS ever exceeded BYTES");
OPTION(suppressions, "run attach", "suppressions", 0, OPTION_TEXTS, "FILE",
       "Known leaks, in LeakSanitizer's or Valgrind's format");
OPTION(quiet, "run attach", "quiet", 'q', OPTION_FLAG, NULL, "Print no summary");
OPTION(summary, "run attach", "summary", 0, OPTION_TEXT, "FILE", "Write the run's reports as JSON");
OPTION(top, "run", "top", 0, OPTION_FLAG, NULL, "Watch the program in the live dashboard");
OPTION(duration, "attach", "duration", 0, OPTION_SECONDS, "SECONDS",
       "Detach after this long, and print the summary");

struct launch_options launch_options_read(const struct invocation *call)
{
    const cJSON *given = call->params;
    return (struct launch_options){
        .connect = call->connect,
        .search = call->search,
        .as_json = call->as_json,
        .enable = json_text(given, "enable", NULL),
        .mono_heapshot = json_text(given, "heapshot", NULL),
        .mono_cover = json_text(given, "cover", NULL),
        .mono_callspec = json_text(given, "callspec", NULL),
        .output = json_text(given, "output", NULL),
        .summary = json_text(given, "summary", NULL),
        .paused = json_flag(given, "paused"),
        .no_children = json_flag(given, "no_children"),
        .wall = json_flag(given, "wall"),
        .trusts_seccomp = json_flag(given, "trust_seccomp"),
        .force = json_flag(given, "force"),
        .quiet = json_flag(given, "quiet"),
        .top = json_flag(given, "top"),
        .leaks = json_flag(given, "leaks"),
        .sample_bytes = json_u64(given, "sample", LAUNCH_NOT_GIVEN),
        .cpu_hz = json_u64(given, "cpu_rate", LAUNCH_NOT_GIVEN),
        .max_stall_ms = json_u64(given, "max_stall", LAUNCH_NOT_GIVEN),
        .max_stall_ppm = json_u64(given, "max_stall_share", LAUNCH_NOT_GIVEN),
        .heapshot_every_ns = json_u64(given, "heapshot_every", LAUNCH_NOT_GIVEN),
        .heapshot_at_rss_bytes = json_u64(given, "heapshot_at_rss", LAUNCH_NOT_GIVEN),
        .duration_ns = json_u64(given, "duration", LAUNCH_NOT_GIVEN),
        .max_size_bytes = json_u64(given, "max_size", LAUNCH_NOT_GIVEN),
        .max_peak_bytes = json_u64(given, "max_peak", LAUNCH_NOT_GIVEN),
        .max_rss_bytes = json_u64(given, "max_rss", LAUNCH_NOT_GIVEN),
        .fail_on_leak = json_get(given, "fail_on_leak"),
        .suppressions = json_get(given, "suppressions"),
    };
}
