// Each line on stdin names a method that meets a trap in the runtime, and is answered with the pid.
using System;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Threading;

struct Cell { public long Value; }
class Fork { public Fork Left, Right; }

static class Edges
{
    static readonly object[] kept = new object[64];
    static volatile bool done;

    [DllImport("libc")] static extern int getpid();
    [DllImport("libc")] static extern IntPtr mmap(IntPtr at, long size, int access, int flags, int fd, long offset);
    [DllImport("libc")] static extern int mprotect(IntPtr at, long size, int access);

    static Fork Grow(int depth) => depth == 0 ? new Fork() : new Fork { Left = Grow(depth - 1), Right = Grow(depth - 1) };

    static void Forest()
    {
        for (int i = 0; i < kept.Length; i++)
            kept[i] = Grow(13);
        GC.Collect();
    }

    // Each switch has the agent look at all of its callbacks, while the other thread needs them.
    static void SwitchedForest()
    {
        var switcher = new Thread(() => { while (!done) Tapline.Profiler.Enable("alloc"); });
        switcher.Start();
        Forest();
        done = true;
        switcher.Join();
    }

    // Its pages are never touched.
    static void Giant()
    {
        kept[0] = new Cell[540000000];
        GC.Collect();
    }

    // Both mappings are too large for any gap, so the stack ends where the other begins.
    static void Neighbour()
    {
        const int Size = 200 << 20, Readable = 1, PrivateAnonymous = 0x22;
        var spinner = new Thread(() => { while (!done) { } }, Size);
        IntPtr above = mmap(IntPtr.Zero, Size, Readable, PrivateAnonymous, -1, 0);
        spinner.Start();
        for (int i = 0; i < 200000; i++)
            mprotect(above, 1 << 16, i % 2);
        done = true;
    }

    static void Main()
    {
        Console.WriteLine(getpid());
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine(getpid()))
            typeof(Edges).GetMethod(line, BindingFlags.Static | BindingFlags.NonPublic).Invoke(null, null);
    }
}
