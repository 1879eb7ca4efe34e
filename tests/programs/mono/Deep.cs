// Deep DEPTH: allocates a Leaf, throws and spins, under DEPTH calls of Descend.
using System;
using System.Runtime.CompilerServices;

class Leaf {}

static class Deep {
    static object kept;
    static int returns;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work()
    {
        for (int i = 0; i < 10; i++)
            kept = new Leaf();
        try {
            throw new FormatException();
        } catch (FormatException) {
        }
        for (int i = 0; i < 30000000; i++)
            returns ^= i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Descend(int left)
    {
        if (left > 1)
            Descend(left - 1);
        else
            Work();
        returns++;
    }

    static void Main(string[] arguments)
    {
        foreach (string depth in arguments)
            Descend(int.Parse(depth));
    }
}
