taplined(1)

# NAME

taplined - the Tapline daemon

# SYNOPSIS

*taplined* [_OPTIONS_]

# DESCRIPTION

The daemon receives the events of profiled processes, keeps their figures, and
answers *tapline*(1). It is started on demand. Run by hand, it stays in the
foreground until SIGTERM, SIGINT or *tapline shutdown*, and saves its sessions
as it stops.

A daemon that is started on demand inherits the hard resource limits of the
command that started it. No daemon is started if those limits allow fewer than
24 descriptors, 16 processes or 48 MiB of address space or data. If a daemon
that was started on demand ever fails to create a thread, it exits once it is
idle, and the next command starts a new daemon.

# OPTIONS

*--listen* _ADDRESS_
	Also listen on *unix:*_PATH_ or *tcp:*_IP_*:*_PORT_; *tcp::*_PORT_ is
	loopback. Each address serves agents and clients alike. May be repeated.

*--allow-user* _USER_
	Let this user connect to the *unix:* addresses of *--listen*. Such a user
	sees and controls only their own sessions, and cannot stop the daemon. May
	be repeated.

*--http* _IP_*:*_PORT_
	Serve Prometheus metrics and pprof profiles; see *taplined-http*(7).

*--quota* _BYTES_
	Disk space for each user's stored sessions. The default is 1G.

*--workers* _N_
	How many threads may compute at a time, from 1 to 1,024. The default is the
	number of cores that the daemon may run on. Figures are the same for any
	_N_. A thread that waits, or whose task has run for over 10 ms, does not
	count towards _N_, so that a large report cannot hold up the events of a
	program.

*-h*, *--help*, *--version*
	Show the options, or the version.

# ACCESS

A Unix socket admits its owner and root, by the peer's credentials. TCP needs
the token: *TAPLINE_TOKEN* if that is set, or else the file _token_, which is
made when first needed. TCP is not encrypted, so between machines use a tunnel.

Agents pass open descriptors of their program's files. The daemon opens a file
by its path only for agents of its own user, and asks no debuginfod server. This
matters if another user's program keeps its DWARF in separate files (_.dwo_,
_.dwp_, *dwz*(1)). Reports then lack the inlined frames that those files
describe, unless they are under _/usr/lib/debug_. The daemon reads the stacks,
mappings and memory of another user's process only while that user would be
allowed to trace the process.

Agents reach a TCP address through a forwarder: a taplined on their own machine
that merges their events, adds function names and compresses the result. The
forwarder is started on demand, and exits after ten idle seconds.

The forwarder waits ten seconds for the remote daemon to answer. If no answer
comes, it does not try again for another ten seconds. Processes that start
during these twenty seconds are not profiled, and *run* says so.

# RESTARTS

Profiled programs go on when the daemon stops or is killed. Their agents start
no daemon, but look for one at the same socket: at most once a second, when the
program has an event or frees memory. On Mono, the agent's thread looks. The
daemon has to be of the same user and version as the one before. If it refuses
a program, that program asks for a session ever less often, until another daemon
takes its place.

Each process then gets a new session, with the classes and the sampling that
were in force. So do processes that started meanwhile. The session is incomplete
and has a gap: earlier events and blocks are not known, so a scan for leaks is
partial. On Mono, coverage is no longer measured.

The new daemon knows nothing else of the run. Its recording, suppressions and
the heapshots that its daemon would have taken do not go on, and its gates fail.
*tapline attach* ends the resumed session and begins one with new options.

Over TCP, the forwarder tries the remote daemon twice a second. Once that
answers, the agents begin new sessions through the forwarder, which waits up to
an hour for them.

These processes do not come back by themselves:

- One that was detached, or attached to with *--duration*.
- One that cannot reach the socket by its path, as in a container that has not
  mounted it, or after a change to a user whom the daemon does not allow.
- One that is recorded with *-o* over TCP. Its recording goes on instead.
- One that was attached to and has a seccomp filter.
- One whose signal handler has switched to another context in the middle of a
  recorded call, or has stayed there.

# STORED SESSIONS

The daemon saves a session's figures, not its events. It saves them when the
session ends, and every two to three seconds while the session runs. It saves
less often if saving would otherwise take more than 5% of the time. A session
that was running when the daemon stopped gets the state *lost*.

When a user is over the quota, or has over 10,000 sessions, the daemon removes
sessions of that user. First go the sessions of descendants that ran for under
ten seconds, then the other sessions, and last the sessions of killed processes.
Within each group, the oldest goes first. The user's newest session always
stays. A single run keeps at most 1,000 ended sessions; see *tapline-runs*(7).

# LIMITS

[- *What*
:] *Limit*
:[ *Beyond it*
|  Running sessions
:  4,096
:  *run* says that the process was not profiled
|  Running sessions, for a new one of a user of *--allow-user*
:  3,072
:  The same
|  Connections
:  5,120
:  Refused, with the reason
|  Connections of the users of *--allow-user*
:  512
:  Refused, with the reason
|  TCP connections that have not yet given the token
:  256
:  Refused, with the reason; a client has 10 seconds to give the token
|  A reply that is not read
:  30 seconds
:  The connection is closed
|  A recording that is not read
:  10 seconds
:  The recording stops, and *run* says so
|  Blocks that wait to be written to a recording
:  8 MiB for each run
:  The run's sessions wait
|  Ended sessions that wait to be written to a recording
:  128 for each run
:  The run's new processes are held up
|  A block of events
:  4 MiB
:  The session ends as *lost*, with the reason
|  A request
:  1 MiB
:  Refused, with the reason
|  Nesting in a request
:  1,000
:  Refused as not JSON
|  Requests in a batch
:  100
:  Refused, with the reason
|  Nodes of a session's stack tree
:  8,388,608
:  New stacks count as "(no stack)"
|  Threads listed
:  1,023
:  Later ones share a row
|  Heapshots kept
:  32
:  The oldest is dropped

Idle sessions and connections have no thread. While the daemon works on a
request, the request takes a thread, and so 8 MiB of address space. When the
daemon is out of memory, it refuses new sessions and connections. It also
refuses a report that does not fit in memory. If it has no memory to count a
session's events, that session is marked incomplete.

Function names come only from the very file that the program loaded. The daemon
recognizes that file by its build id, or, if it has none, by its inode, size and
times. If the file cannot be had, its functions have no names and the session
warns; see *tapline-symbols*(7).

Symbols are read by a child process, *tapline-symbols*, whose memory *tapline
status* shows separately. The child can fail if it runs out of memory, or if a
debug file is damaged or is overwritten while in use. The daemon then starts a
new child. After two such failures in a row on one file, the functions of that
file get no lines for a minute, with a warning. The child exits once no session
has used a file for two minutes.

# FILES

_$XDG_RUNTIME_DIR/tapline/_, or else _/tmp/tapline-UID/_
	_control.sock_ and _agent.sock_. The folder must have mode 0700. If the
	folder is removed, as at logout, the daemon goes on recording and creates
	the folder again as soon as it can. A daemon that was started on demand
	exits instead, once it has no work.

_$XDG_STATE_HOME/tapline/_, or else _~/.local/state/tapline/_
	Stored sessions and runs, _last-id_, _last-run-id_ and _token_.

# SEE ALSO

*tapline*(1), *taplined-http*(7), *tapline-protocol*(7), *tapline-file*(5)
