// Keeps some objects, floods until a line comes, and keeps some more.
using System;
using System.Threading;

class Early { public long a; }
class Passing { public long a, b; }

static class Flood {
    static object sink;
    static volatile bool done;

    static void Main() {
        var kept = new Early[20000];
        for (int i = 0; i < kept.Length; i++)
            kept[i] = new Early();
        GC.Collect();
        Console.WriteLine(0);
        Console.ReadLine();
        new Thread(() => { Console.ReadLine(); done = true; }).Start();
        long rounds = 0;
        for (; !done; rounds++)
            sink = new Passing();
        Array.Clear(kept, 0, kept.Length / 2);
        GC.Collect();
        Console.WriteLine(rounds);
        Console.ReadLine();
        GC.KeepAlive(kept);
    }
}
