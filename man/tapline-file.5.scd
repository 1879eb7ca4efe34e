tapline-file(5)

# NAME

tapline-file - recordings and stored sessions

# DESCRIPTION

Both are sequences of the frames of *tapline-protocol*(7), with payloads
compressed by zstd. Files of any release open in all later ones.

# RECORDINGS

A _.tap_ file holds the blocks of all sessions of a run, interleaved. A frame's
stream is its session's number, and its position counts that session's frames
from 0. Events are already merged across threads, so a replay gives exactly the
live figures. Times are nanoseconds from the session's start; those of heap
events are rounded down to 65,536.

CONTEXT frames hold what describes the session: the process and its end, the
definitions, symbols and warnings. EVENTS frames hold the rest. To read a range
of time, a reader takes every CONTEXT frame and steps over the EVENTS frames
whose headers lie outside it.

A forked session starts from its parent's, replayed up to the FORK event that
its PROCESS event names.

After damage, a reader looks for the next valid header. Missing positions and a
missing END show as warnings, and the session is not complete.

# STORED SESSIONS

A _.session_ file holds figures, not events. It opens with a SUMMARY frame: the
owner's uid, the process's flags and its state as decimal numbers, and the
SESSION object, with spaces between them.

TABLE frames follow. The first time is the XXH3 of the table's name, the stream
is the size of a row, and the payload is rows of 64-bit columns. A reader skips
unknown tables and takes missing columns as 0. A TABLE frame with a row size of
0 closes the file.

# SEE ALSO

*tapline*(1), *taplined*(1)
