// Built as two libraries, which then have types and methods of the same names.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

class Item { public long Value; }
class Mishap : Exception { }
class Doomed { ~Doomed() { } }

public static class Twin
{
    static readonly List<object> kept = new List<object>();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Make()
    {
        kept.Add(new Item());
        kept.Add(new Item[1]);
        kept.Add(new Tuple<Item>(null));
        new Doomed();
        try { throw new Mishap(); } catch (Mishap) { }
    }

    public static void Run(int count)
    {
        for (int i = 0; i < count; i++)
            Make();
    }
}
