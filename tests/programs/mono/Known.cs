// Does a known number of everything that the profiler counts.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Link { public Link Next; public long Weight; }
class Scrap { public long Value; }
class Mortal { ~Mortal() { } }
class Gate { }

static class Known
{
    static Link chain;
    static Link[] index;
    static object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Keep(int count) { while (count-- > 0) chain = new Link { Next = chain, Weight = count }; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Churn(int count) { while (count-- > 0) sink = new Scrap { Value = count }; sink = null; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Shapes()
    {
        sink = new Scrap[11];
        sink = new short[3, 5];
        sink = new ushort[100000];
        sink = new Queue<Link>();
        sink = null;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Literal() => "made by the JIT";

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Doom(int count) { while (count-- > 0) new Mortal(); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail() => throw new FormatException();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Queue(Gate gate) { lock (gate) { } }

    // On a thread of its own, so that no stale pointer on this stack pins the gate or keeps garbage.
    static void Elsewhere(ThreadStart work)
    {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    static void Contend(Gate gate, int round)
    {
        var waiter = new Thread(() => Queue(gate)) { Name = "a waiter with a long name " + round };
        lock (gate) {
            waiter.Start();
            while ((waiter.ThreadState & ThreadState.WaitSleepJoin) == 0)
                Thread.Yield();
            if (round == 0)
                Elsewhere(() => Monitor.TryEnter(gate, 1));
        }
        waiter.Join();
    }

    static void Main()
    {
        Keep(1000);
        // The garbage must be gone before this thread runs on, and uncovers stale words of its stack.
        Elsewhere(() => { Churn(300000); Shapes(); Doom(7); GC.Collect(0); });
        Literal();
        index = new Link[300];
        for (int i = 0; i < index.Length; i++)
            index[i] = chain;
        Tapline.Profiler.Heapshot("first");
        GC.WaitForPendingFinalizers();

        for (int i = 0; i < 10; i++) {
            try {
                try { Fail(); } finally { sink = null; }
            } catch (FormatException) { }
        }
        Elsewhere(() => sink = new Gate());
        for (int round = 0; round < 3; round++) {
            Elsewhere(() => Contend((Gate)sink, round));
            GC.Collect(0);
        }
        for (int i = 0; i < 5; i++)
            GCHandle.Alloc(sink, GCHandleType.WeakTrackResurrection);
        Fibonacci(10);
        Keep(500);
        GC.Collect();
        Console.WriteLine(Tapline.Profiler.IsAttached);
    }
}
