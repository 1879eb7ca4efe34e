// Objects that never die, through collections that make them hard to follow.
using System;
using System.Runtime.InteropServices;
using Tapline;

class Wanted { public long A, B; }
class Filler { public long A, B; }
// Of another size, or it would fill the blocks that are to be nearly empty.
class Chain { public Chain Next; public Wanted[] Load; public long A, B, C; }

static class Moves
{
    static Chain first;
    static WeakReference last;
    static Filler[] fillers = new Filler[300000];
    static object sink, byHandle;
    static float[] byStack;

    static void MakeChain()
    {
        last = new WeakReference(first = new Chain { Load = new Wanted[20000] });
        for (int i = 0; i < 1000000; i++)
            first = new Chain { Next = first };
    }

    static void Load()
    {
        Wanted[] load = ((Chain)last.Target).Load;
        for (int i = 0; i < load.Length; i++)
            load[i] = new Wanted();
    }

    // The worker promotes what hangs on the end of the chain. The blocks of that size are then
    // nearly empty, so the next collection, in the same pause, moves it all again.
    static void CutShort(Action collect)
    {
        MakeChain();
        for (int i = 0; i < fillers.Length; i++)
            fillers[i] = new Filler();
        foreach (int spared in new[] { 1, 20 }) {
            GC.Collect();
            for (int i = 0; i < fillers.Length; i++) {
                if (spared == 1 ? i % 4 == 1 : i % spared != 0)
                    fillers[i] = null;
            }
        }
        for (int majors = GC.CollectionCount(1); GC.CollectionCount(1) == majors;)
            sink = new byte[1 << 20];
        Load();
        collect();
    }

    static unsafe void StayPinned(string switchedOff)
    {
        var handle = GCHandle.Alloc(byHandle = new ushort[10], GCHandleType.Pinned);
        fixed (float* onStack = byStack = new float[10]) {
            for (int i = 0; i < 1000; i++)
                sink = new Filler();
            Profiler.Disable(switchedOff);
            // These take the addresses of the first, and survive.
            for (int i = 0; i < fillers.Length; i++)
                fillers[i] = new Filler();
            GC.Collect(0);
            Profiler.Heapshot("pinned");
            *onStack = 1;
        }
        handle.Free();
    }

    static void Main(string[] arguments)
    {
        if (arguments[0] == "collect")
            CutShort(GC.Collect);
        else if (arguments[0] == "heapshot")
            CutShort(() => Profiler.Heapshot("now"));
        else
            StayPinned(arguments[0]);
    }
}
