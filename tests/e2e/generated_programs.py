"""Random programs with recursion, inlining, wrappers and calls that share a line, in C and C#."""

import collections
import random

FUNCTIONS = 9
DEPTH = 4


class Program:
    """Function `f` runs `steps[f]`. A step is ("call", g) or ("keep" | "lose" | "drop", size)."""

    def __init__(self, seed):
        dice = random.Random(seed)
        self.inlined = {f for f in range(1, FUNCTIONS) if dice.random() < 0.4}
        self.steps = []
        for f in range(FUNCTIONS):
            # An inlined function cannot be in a cycle of its like.
            callees = [g for g in range(FUNCTIONS) if g > f or g not in self.inlined]
            steps = [("call", dice.choice(callees)) for _ in range(dice.randint(2, 3))]
            steps += [(dice.choice(["keep", "lose", "drop"]), dice.randint(1, 4000)) for _ in range(dice.randint(0 if f else 1, 2))]
            dice.shuffle(steps)
            self.steps.append(steps)
        self.separators = [dice.choice(" \n") for _ in range(FUNCTIONS)]

    def allocations(self, f=0, left=DEPTH, path=()):
        """Of one run of `f0`: how many there are under each path of functions."""
        path += (f"f{f}",)
        counts = collections.Counter()
        for kind, operand in self.steps[f]:
            if kind != "call":
                counts[path] += 1
            elif left:
                counts += self.allocations(operand, left - 1, path)
        return counts

    def body(self, f, allocate):
        return self.separators[f].join(f"if (left > 0) f{n}(left - 1);" if kind == "call" else allocate(kind, n) for kind, n in self.steps[f])

    def in_c(self):
        def head(f):
            return f"static {'inline __attribute__((always_inline))' if f in self.inlined else 'OWN'} void f{f}(int left)"

        def allocate(kind, size):
            return f"{kind}({['malloc', 'xmalloc', 'xcalloc'][size % 3]}({size + 8}));"

        return "\n".join(
            [
                '#include "agent/api/tapline.h"\n#include <pthread.h>\n#include <stdlib.h>\n#include <time.h>',
                "#define OWN __attribute__((noipa))\nstatic void *list, *volatile last;",
                "static OWN void *xmalloc(size_t size) { return malloc(size); }",
                "static inline __attribute__((always_inline)) void *xcalloc(size_t size) { return xmalloc(size); }",
                "static OWN void keep(void **block) { *block = list; list = block; }",
                "static OWN void lose(void **block) { *block = NULL; for (clock_t end = clock() + 100; clock() < end;) {} }",
                "static OWN void drop(void *block) { free(block); }",
                *(f"{head(f)};" for f in range(FUNCTIONS)),
                *(f"{head(f)} {{\n{self.body(f, allocate)}\n}}" for f in range(FUNCTIONS)),
                f"static void *work(void *unused) {{ for (clock_t end = clock() + 20000; clock() < end;) {{}} f0({DEPTH});",
                "last = malloc(0); return unused; }",
                'int main(void) { work(NULL); tapline_heapshot("first"); pthread_t thread;',
                'pthread_create(&thread, NULL, work, NULL); pthread_join(thread, NULL); tapline_heapshot("second"); }',
            ]
        )

    def in_csharp(self):
        def allocate(kind, size):
            made = ["new Node()", f"new byte[{size}]", f"new string('x', {size})"][size % 3]
            return f"kept.Add({made});" if kind == "keep" else f"last = {made};"

        return "\n".join(
            [
                "using System.Runtime.CompilerServices; class Node {} static class P { static object last;",
                "static System.Collections.ArrayList kept = new System.Collections.ArrayList(100000);",
                *(f"[MethodImpl(MethodImplOptions.NoInlining)] static void f{f}(int left) {{\n{self.body(f, allocate)}\n}}" for f in range(FUNCTIONS)),
                f'static void Main() {{ f0({DEPTH}); Tapline.Profiler.Heapshot("first"); var thread = new System.Threading.Thread(() => f0({DEPTH}));',
                'thread.Start(); thread.Join(); Tapline.Profiler.Heapshot("second"); } }',
            ]
        )
