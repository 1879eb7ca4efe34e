// Does a known amount of everything that Mono's log profiler records. The argument picks a part.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Link { public Link Next; public long Payload; }
class Scrap { public long Payload; }
class Traced { }
class Doomed { ~Doomed() { } }

static class Logged
{
    const MethodImplOptions Whole = MethodImplOptions.NoInlining;
    public static Link head;
    public static Link[] table;
    public static object sink;

    [MethodImpl(Whole)] static void Keep(int count) { while (count-- > 0) head = new Link { Next = head }; }
    [MethodImpl(Whole)] static void Waste(int count) { while (count-- > 0) sink = new Scrap(); sink = null; }
    [MethodImpl(Whole)] static void Doom(int count) { while (count-- > 0) sink = new Doomed(); sink = null; }
    [MethodImpl(Whole)] static int Fib(int n) { return n < 2 ? n : Fib(n - 1) + Fib(n - 2); }

    [MethodImpl(Whole)] static void Level0(bool fail) { if (fail) throw new FormatException(); sink = new Traced(); }
    [MethodImpl(Whole)] static void Level1(bool fail) { try { Level0(fail); } finally { sink = null; } }
    [MethodImpl(Whole)] static void Level2(bool fail) { Level1(fail); sink = null; }
    [MethodImpl(Whole)] static void Level3(bool fail) { Level2(fail); sink = null; }

    // Holds the lock until the thread is blocked on it.
    static void Contend(object gate, string name)
    {
        var waiter = new Thread(() => { lock (gate) { } }) { Name = name };
        lock (gate) {
            waiter.Start();
            while (waiter.ThreadState != ThreadState.WaitSleepJoin)
                Thread.Sleep(1);
        }
        waiter.Join();
    }

    static void GiveUp(object gate)
    {
        var trier = new Thread(() => Monitor.TryEnter(gate, 5)) { Name = "trier" };
        lock (gate) {
            trier.Start();
            trier.Join();
        }
    }

    delegate int Compare(IntPtr a, IntPtr b);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, Compare compare);
    [MethodImpl(Whole)] static int CallBack(IntPtr a, IntPtr b) { return 0; }

    [MethodImpl(Whole)] static double Spin(double x) { for (int i = 0; i < 1000000; i++) x = x * 0.999 + 1; return x; }

    static void Everything()
    {
        Keep(5000);
        Waste(2000);
        table = new Link[300]; // A heap record holds 128 references.
        for (int i = 0; i < table.Length; i++)
            table[i] = head;
        Doom(40);
        GC.Collect();
        GC.WaitForPendingFinalizers();
        for (int i = 0; i < 1010; i++) {
            Level3(false);
            try { Level3(true); } catch (FormatException) { }
        }
        var gate = new object();
        Contend(gate, "first");
        Contend(gate, "second");
        GiveUp(gate);
        GCHandle.Alloc(new byte[7], GCHandleType.Pinned);
        qsort(new int[2], (IntPtr)2, (IntPtr)4, CallBack);
        Fib(10);
        Keep(23);
        GC.Collect();
    }

    static void Main(string[] arguments)
    {
        if (arguments[0] == "everything") {
            Everything();
        } else if (arguments[0] == "spin") {
            // On the main thread: if Mono's sampler signals a new thread too early, it never samples it again.
            for (int i = 0; i < 100; i++)
                Spin(i);
        } else {
            Keep(700);
            GC.Collect();
            Console.WriteLine("kept");
            Console.ReadLine();
        }
    }
}
