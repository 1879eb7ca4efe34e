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

Besides the standard error codes, -32000 is a failure, -32001 a refusal of access,
and -32002 a lack of memory or threads for the connection.
These methods take more, or are no commands:

*enable*, *disable*
	Take *classes*.

*report*
	With *lock*, an address, only that lock has _waiters_, _holders_,
	_unblamed_ns_ and _top_, and _idle_ is left out.

*heapshot.get*
	A heapshot that was taken earlier: *shot*, or else the newest.

*why*
	Takes *subject*, an address or a name, and optionally *shot*.

*diff*
	Takes *before* and *after*, each as {target, shot}.

*leaks*
	The session's leaks at exit, and what its suppressions hid. The parameter
	*suppressions* adds an array of LeakSanitizer's patterns for this answer.

*detach*
	Ends the session. Only the command also takes the hooks out.

*snapshot*
	The reply gives *bytes*, and that many bytes follow it: the session in the
	stored form of *tapline-file*(5). *export* is made from this by the client.

*ingest*
	After the reply, the client sends the output of Mono's log profiler and shuts
	down its side. A last line has the SESSION object as its _result_, or an
	_error_.

*run.begin* and *run.end* bracket a run. The first carries descriptors: the
daemon's end of the run's door, a page of memory by which the run's processes
know that the daemon is silent, a file for answers if it has _questions_, and its
recording if it has one. Each question is a _method_ and its _params_, which the
daemon puts to every session of the run as that ends.

# SUBSCRIPTIONS

The dashboard is fed by *subscribe*. Its reply is repeated as the notification
*update* until the session ends or *unsubscribe* is called. A connection has one
subscription, and may make other requests meanwhile. To subscribe again to the same
session changes the questions and keeps the mark.

[[ *Parameter*
:[ *Meaning*
|  target
:  The session
|  queries
:  Parameters by the name of each query; {"report": {}} if absent
|  interval_ms
:  From 10 to 3,600,000; 1,000 if absent. It stretches so that updates take at most half of the time
|  paused
:  Answer from the last snapshot, and send no updates
|  lean
:  Much cheaper updates, which wait for no symbols or scans and lack the contents of heapshots
|  mark
:  Set the mark

An update has *session*, *mark_ns*, and an answer under each query's name, all
from one snapshot. An answer that failed has only *error*. These queries are
also methods of their own:

*overview*
	The header's figures, and its *chart* as arrays of equal length.

*ranking*
	*rows*, *row_count* and *total* of a *source*: alloc, locks, cpu, calls or
	exceptions. *fields* lists up to seven of its fields, each as it is or with
	_.growth_ or _.rate_; the first gives the order. *by* is function, stack or
	type. *first* and *limit* choose a window, *filter* and *thread* a part.

*tree*, *flame*
	The same for the first field, as flat *rows* with *key*, *depth*, *total* and
	*self*. A tree takes *bottom_up*, and *open*, which maps keys to true or
	false. A flame graph takes *width* and *zoom*, a path of keys, and adds *x*
	and *width* to its rows; its window is one of depths.

*stack*
	The frames of a row's *stack_id*.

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
7 COMMAND, 8 DONE, 9 SUMMARY, 10 TABLE, 11 OPENING and 12 SEAL.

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

The memfd has a control page of 4 KiB and then a lane for each thread; lane 0 has
the definitions. A lane's header gives the offsets of its buffer and of the next
lane. Most lanes start with 2 KiB, and get a buffer of 64 KiB when that is full.
A thread writes events into its lane and sends each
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
