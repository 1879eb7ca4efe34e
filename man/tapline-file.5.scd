tapline-file(5)

# NAME

tapline-file - recordings and stored sessions

# DESCRIPTION

Recordings and stored sessions are both sequences of the frames of
*tapline-protocol*(7), with payloads compressed by zstd. Files of any release
open in all later ones.

# RECORDINGS

A _.tap_ file holds the frames of all sessions of a run, interleaved. In a
frame's header, the field _stream_ is the number of the frame's session, and
_position_ counts that session's frames from 0. Events are already merged across
threads, so a replay gives exactly the live figures. Times are nanoseconds from
the session's start. The times of heap events are rounded down to a multiple of
65,536 ns.

CONTEXT frames hold what describes the session: the process and its end, the
definitions, symbols and warnings. EVENTS frames hold the rest. To read a range
of time, a reader takes every CONTEXT frame and steps over the EVENTS frames
whose headers give times outside the range.

The text of a MODULE event is the module's path. If the module has a build id, a
NUL and that id in hexadecimal follow. Versions up to 0.4.0 wrote only the path.

The session of a forked child starts from the state of its parent's session. A
reader gets that state by replaying the parent up to the FORK event that the
child's PROCESS event names.

A session's END event is in its last frame, so a reader has the whole session
once it has that frame and all the frames with lower positions.

The file begins with an OPENING frame. When the run has ended, a SEAL frame
closes the file. The seal's _position_ is the number of CONTEXT and EVENTS
frames. In the seal's header, the field for the time of the first event holds a
checksum of those frames instead. For each frame, take the XXH3 of three 64-bit
words: its stream, its position and its payload's checksum. The seal holds the
sum of these hashes.

If processes outlive the run, each later frame is followed by a new seal. In a
regular file, the later frame overwrites the old seal.

## Damage

After damage, a reader looks for the next valid header. A session that lacks a
frame or its END is not complete, and has a warning. If the seal is missing or
wrong, or some bytes belong to no frame, whole sessions may be missing, so no
session of the file is complete. Nor is any session complete while the run is
still writing the file.

Tapline 0.1.0 wrote no OPENING and no SEAL, and wrote END before the last EVENTS
frame. If such a file is truncated exactly between two frames, a reader notices
only when an END is missing, or when the last frame defines stacks that nothing
uses.

# STORED SESSIONS

A _.session_ file holds figures, not events. It opens with a SUMMARY frame,
whose payload is text: the owner's uid, the process's flags and its state as
decimal numbers, and the SESSION object, with spaces between them.

TABLE frames follow. In their headers, the field for the time of the first event
holds the XXH3 of the table's name, _stream_ is the size of a row, and the
payload is rows of 64-bit columns. A reader skips unknown tables and takes
missing columns as 0. A TABLE frame with a row size of 0 closes the file.

A _.run_ file holds the sum of a run's ended sessions, in the same frames. The
text of its SUMMARY frame is the number of the run's sessions, a space, and 1 if
the run has had more than one process or else 0.

A damaged file gives no figures. *tapline ps* still lists its session, and only
*tapline rm* removes it. When the daemon starts, it detects truncation in a file
of any size, and every kind of damage in a file of up to 64 KiB. Such a session
has *damaged* set in its SESSION object, and the cause as a warning. Other
damage shows when the session is read.

# SEE ALSO

*tapline*(1), *taplined*(1)
