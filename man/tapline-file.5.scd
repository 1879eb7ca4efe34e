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

A session's END event is in its last frame, so a reader that has it and every
position before it has the whole session.

The file begins with an OPENING frame. When the run has ended, a SEAL frame
closes it. Its position is the number of CONTEXT and EVENTS frames. Its first
time is the sum, over those frames, of the XXH3 of three 64-bit words: the
stream, the position and the payload's checksum. If processes outlive the run,
each later frame is followed by a new seal. In a regular file, that frame is
written over the old seal.

## Damage

After damage, a reader looks for the next valid header. A session that lacks a
frame or its END is not complete, and has a warning. If the seal is missing or
wrong, or some bytes are no frame, whole sessions may be missing, so no session
of the file is complete. The same holds while the run is still writing the file.

Tapline 0.1.0 wrote no OPENING and no SEAL, and wrote END before the last EVENTS
frame. If such a file is cut exactly between two frames, that shows only when an
END is missing, or when the last frame defines stacks that nothing uses.

# STORED SESSIONS

A _.session_ file holds figures, not events. It opens with a SUMMARY frame: the
owner's uid, the process's flags and its state as decimal numbers, and the
SESSION object, with spaces between them.

TABLE frames follow. The first time is the XXH3 of the table's name, the stream
is the size of a row, and the payload is rows of 64-bit columns. A reader skips
unknown tables and takes missing columns as 0. A TABLE frame with a row size of
0 closes the file.

A damaged file gives no figures. *tapline ps* still lists its session, and only
*tapline rm* removes it. When the daemon starts, it finds a cut in any file, and
any damage in a file of up to 64 KiB. Such a session has *damaged* set in its
SESSION object, and the cause as a warning. Other damage shows when the session
is read.

# SEE ALSO

*tapline*(1), *taplined*(1)
