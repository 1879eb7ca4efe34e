taplined(1)

# NAME

taplined - the Tapline daemon

# SYNOPSIS

*taplined* [_OPTIONS_]

# DESCRIPTION

Takes the events of profiled processes, keeps their figures, and answers
*tapline*(1). It is started on demand. Run by hand, it stays in the foreground
until SIGTERM, SIGINT or *tapline shutdown*, and saves its sessions as it stops.

One that is started on demand has the hard resource limits of the command that
needed it. None is started with fewer than 24 descriptors, 16 processes or 48 MiB
of address space or data. If it is ever refused a thread, it leaves once it is
idle, and the next command starts another.

# OPTIONS

*--listen* _ADDRESS_
	Also listen on *unix:*_PATH_ or *tcp:*_IP_*:*_PORT_; *tcp::*_PORT_ is
	loopback. Each serves agents and clients alike. May be repeated.

*--allow-user* _USER_
	Let this user in on the *unix:* addresses of *--listen*. Such a user sees
	and steers only sessions of its own, and cannot stop the daemon. May be
	repeated.

*--http* _IP_*:*_PORT_
	Serve Prometheus metrics and pprof profiles; see *taplined-http*(7).

*--quota* _BYTES_
	Disk space for each user's stored sessions: 1G.

*--workers* _N_
	How many threads may compute at a time, from 1 to 1,024. The default is the
	number of cores that the daemon may run on. Figures do not depend on it.

*-h*, *--help*, *--version*
	Show the options, or the version.

# ACCESS

A Unix socket admits its owner and root, by the peer's credentials. TCP needs
the token: *TAPLINE_TOKEN* if that is set, or else the file _token_, which is
made when first needed. TCP is not encrypted, so between machines use a tunnel.

Agents pass open descriptors of their program's files. The daemon opens a file
by its path only for agents of its own user, and asks no debuginfod server. So
another user's program whose DWARF is split or shared (_.dwo_, *dwz*(1)) gets
function names without lines, unless its debug file is under _/usr/lib/debug_.
The daemon reads the stacks, mappings and memory of another user's process only
while that user could trace it too.

Agents reach a TCP address through a forwarder: a taplined on their own machine
that merges, names and compresses their events. It is started on demand, and
leaves after ten idle seconds. If the daemon does not answer within ten seconds,
the processes of those and the next ten seconds are not profiled, and *run* says
so.

# STORED SESSIONS

A session is saved as its figures, not its events: when it ends, and every two
to three seconds while it runs, or less often where that would take over a
twentieth of the time. One that was running when the daemon stopped is *lost*.

When a user is over the quota, or has over 10,000 sessions, that user's oldest
are removed: first descendants that ran for under ten seconds, then others, and
killed ones last.

# LIMITS

[- *What*
:] *Limit*
:[ *Beyond it*
|  Running sessions
:  4,096
:  *run* says that the process was not profiled
|  Running sessions, for other users to start one
:  3,072
:  The same
|  Connections
:  5,120
:  Refused, with the reason
|  Connections of other users
:  512
:  Refused, with the reason
|  TCP connections before the token
:  256
:  Refused, with the reason; a client has 10 seconds to give it
|  A reply that is not read
:  30 seconds
:  The connection is closed
|  A recording that is not read
:  10 seconds
:  The recording stops, and *run* says so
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

Each session and each connection has a thread, and so 8 MiB of address space.
Out of memory, the daemon refuses new ones and reports that do not fit, and a
session whose events it cannot count says that it is incomplete.

Names come only from the file that the program loaded. It is known by its build
id, or without one by its inode, size and times. If it was replaced or removed
before it could be read, its functions have no names and the session warns.

Symbols are read by a child process, *tapline-symbols*, whose memory *tapline
status* shows apart. If it runs out of memory, or a debug file is damaged or
is overwritten under it, the daemon starts another. After two such failures in a
row, the functions of that file get no lines for a minute, with a warning. The
child leaves once no session has used a file for two minutes.

# FILES

_$XDG_RUNTIME_DIR/tapline/_, or else _/tmp/tapline-UID/_
	_control.sock_ and _agent.sock_. The folder must have mode 0700. If it is
	removed, as at logout, the daemon goes on recording and makes it again as soon
	as it can. One that a command has started leaves instead, once it has no work.

_$XDG_STATE_HOME/tapline/_, or else _~/.local/state/tapline/_
	Stored sessions, _last-id_ and _token_.

# SEE ALSO

*tapline*(1), *taplined-http*(7), *tapline-protocol*(7), *tapline-file*(5)
