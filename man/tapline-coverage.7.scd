tapline-coverage(7)

# NAME

tapline-coverage - statement coverage, ahead-of-time profiles and unportable paths in Mono programs

# SYNOPSIS

```
tapline run --enable +coverage [--cover NAMES] -- mono App.exe
tapline export -o app.info && genhtml -o html app.info

tapline run -- mono App.exe
tapline export -o app.aotprofile
mono --aot=profile=app.aotprofile App.exe

tapline run --enable +iomap -- mono App.exe
tapline report --reports iomap
```

# COVERAGE

The class *coverage* counts how often each statement runs. It is off by default,
and *attach* cannot add it, because the JIT puts the counters in as it compiles.
Build with *-debug* to get files and lines; without symbols the figures are by
method only.

*--cover* _NAMES_
	The assemblies to count: names without *.dll* or *.exe*, in any letter case,
	with commas between and the wildcards of *glob*(7). The default is every
	assembly outside Mono's own library folder.

Counts run from the start of the program. After *disable*, the program keeps
counting but the session's figures are not updated; *enable* brings them up to
date. To start with the class off and enable it later, give *--cover*, which
makes the JIT put the counters in.

The counters are read for each report, when a domain is unloaded, and at exit.
They are also read once a second, or less often if reading would take over 2% of
a processor. A program that is killed loses the counts since the last reading,
and the session warns of that.

Mono's finalizer thread does the reading. A report waits up to half a second for
that thread, and then uses the previous reading. Once the thread has been
blocked for two seconds, the session gets a warning.

## JSON

```
coverage    {FIGURES, assemblies: [{name, FIGURES}], files: [{name, FIGURES}],
             methods: [{name, assembly, file, line, calls, FIGURES,
                        lines: [{file, line, count}]}]}
FIGURES     method_count, covered_methods, statement_count, covered_statements,
            line_count, covered_lines
```

In each list, the entries with the most uncovered statements come first. All
instances of a generic method count as one. _calls_ is the count of a method's
first statement. A method whose symbols have no statement, such as an implicit
constructor, is counted each time it is entered. A line's _count_ is that of its
most frequent statement. A line that holds several methods, as with a lambda,
counts once in a file. Counts are for all threads, whatever *--thread* says.

## lcov

*export --format lcov*, or a file named \*.info or \*.lcov, writes a tracefile
with lines and functions. A comma in a method's name becomes a semicolon, since
the format has no way to quote it.

## Limits

- Precompiled code has no counters. If some of it runs in a chosen assembly, the
  session gets a warning: run *mono -O=-aot*.
- The interpreter has no counters, so there the class is not measured.
- Mono keeps one set of counters for a method. Once a second domain has compiled
  the method, its runs in the first domain are missed, and the session gets a
  warning.
- To list the methods that never ran, the agent has Mono load each type of a
  chosen assembly, and so the assemblies that those types need. If Mono fails to
  find one of those assemblies, it remembers the failure. That would break a
  program that later loads the assembly in its own way. So the agent loads the
  types only if every needed assembly is already loaded in the first domain,
  lies beside the chosen assembly, or is one of Mono's own. Until then, only the
  methods that ran are listed, with a warning. The other methods are added as
  soon as all the needed assemblies can be found. Failing that, they are added
  at exit, if the chosen assembly is still loaded.
- With coverage, the JIT inlines nothing, as under *mono -O=-inline*. With
  inlining, Mono would write past the end of the counters of a method that uses
  the fields of a *MarshalByRefObject*.

# AHEAD-OF-TIME PROFILES

*export --format aot*, or a file named \*.aotprofile, writes the methods that
Mono compiled or took from a precompiled image while any class was on. After
*attach*, the profile has only the methods since the attach.

*mono --aot=profile=*_FILE_ then also precompiles the generic instances that
ran. With *--aot=profile-only,profile=*_FILE_ it precompiles only what the
profile lists. Methods are given by assembly, type, name and signature, so a
profile stays valid across builds. Mono 6.8 uses only the entries whose types
all belong to the assembly that it is compiling.

The format cannot name wrappers, emitted code, or an instance with an array or a
pointer as a generic argument. Those are left out. A .mlpd file lacks the names
that the format needs.

# PATH PORTABILITY

The class *iomap* finds paths that work on Windows and fail here, because of
letter case or backslashes. The class only reports such paths: the call still
fails. The class is off by default, and can be switched on at any time, also
under *attach*.

```
iomap    {count, paths: [{path, match, count, stack}]}
```

_path_ is as Mono gave it to the system, which often means absolute. _match_ is
the file that Windows would have used. _count_ is the number of the program's
calls of *System.IO* that failed on the path, however many system calls each one
made. After 65,536 different failures, further ones are not listed: each of
their failed system calls only adds one to the total _count_.

## Limits

- The class sees the calls of the runtime and its class library, not a program's
  own native libraries.
- Letter case is known for the Latin, Greek and Cyrillic alphabets. Drive
  letters are not mapped.
- A call that succeeds is not reported, even one that makes a file with a
  backslash in its name.
- Each call that fails for a missing file costs a listing of one folder.

# SEE ALSO

*tapline*(1), *tapline-export*(1), *tapline-mono*(7), *genhtml*(1)
