tapline-protocol(7)

# NAME

tapline-protocol - how clients and agents talk to taplined

# CONTROL

JSON-RPC 2.0, one message a line, with parameters by name. Methods are named as
the commands of *tapline*(1), take their options with underscores for dashes,
and return what *--json* prints. *target* is an id, a pid or a name. On TCP, the
first request must have *token* among its parameters.

```
{"jsonrpc":"2.0","id":1,"method":"report","params":{"target":"s3"}}
```

*enable* and *disable* take *classes*. Besides the standard error codes, -32000
is a failure and -32001 a refusal of access.

*subscribe*, *unsubscribe*
	Live updates; see *tapline-top*(1).

*snapshot*
	Takes *target*. The reply gives *bytes*, and that many bytes follow it: the
	session in the stored form of *tapline-file*(5).

*heapshot.get*
	A heapshot that was taken earlier: *shot*, or else the newest.

*why*
	Takes *subject*, an address or a name, and optionally *shot*.

*leaks*
	The session's leaks, less those that match *suppressions*.

*ingest*
	After the reply, the rest of the connection is the output of Mono's log
	profiler. One more line follows its end, with the session or an error.

*run.begin* and *run.end* bracket a run. The first carries descriptors: the
daemon's end of the run's door, and its recording if it has one.

# FRAMES

All else travels in frames. Integers are little-endian.

[- *Offset*
:] *Bytes*
:[ *Field*
|  0
:  4
:  0x89, T, A, P
|  4
:  2
:  Version: 1
|  6
:  2
:  Kind; readers skip those that they do not know
|  8
:  8
:  Position: a sequence number, or an offset in a lane
|  16
:  16
:  Times of the first and the last event
|  32
:  8
:  XXH3 of the payload
|  40
:  4
:  Stream: a session, or a lane
|  44
:  4
:  Size of the payload, at most 4 MiB
|  48
:  4
:  Its size before zstd, or 0 if it is not compressed
|  52
:  4
:  The low half of the XXH3 of the bytes before

The kinds are 1 HELLO, 2 LANE, 3 FILE, 4 CONTEXT, 5 EVENTS, 6 FORWARD,
7 COMMAND, 8 DONE, 9 SUMMARY and 10 TABLE.

# EVENTS

An event is a kind byte, a time delta if that byte's top bit is set, the kind's
fields as varints, and for some kinds a length and a text. A varint has 1 to 8
bytes, one more than the zero bits at the bottom of its first; a first byte of 0
is followed by 8 plain bytes. An address is a zigzag delta in words from its
thread's previous one, with the odd bytes in the top three bits.

A block opens with BEGIN, which gives its thread and resets the deltas, so it
decodes given only the definitions before it. Modules, code locations and stacks
are defined once and numbered from 1 in order; a stack is its caller and one
location. The kinds and their fields are the tables in _src/protocol/kinds/_.

# AGENTS

An agent sends HELLO, which holds a PROCESS event, with three descriptors: a
SOCK_SEQPACKET socket for the session, a sealed memfd and a pidfd. It goes
through the door, a socket inherited from *tapline run*, or else on a new
connection to a Unix socket of the daemon.

The memfd has a control page of 4 KiB and then a lane of 64 KiB for each thread;
lane 0 has the definitions. A thread writes events into its lane and sends each
full block as a LANE frame. The daemon reads the unsent tails from the memfd,
which is why figures are live and a kill loses nothing, and switches classes by
writing the control page. A FILE frame brings the descriptor of a module.

# TCP

A forwarder opens one connection for each session. It sends FORWARD with the
token, and HELLO; DONE answers with the session's id as its position, or with
the text of an error. CONTEXT and EVENTS frames follow, as in a recording. The
daemon may send COMMAND with an event to apply or with none, and DONE answers it
once all earlier events have been sent.

# SEE ALSO

*taplined*(1), *tapline-file*(5)
