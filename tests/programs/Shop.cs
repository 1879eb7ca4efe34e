// Keeps 1,000 orders, throws 25 exceptions, and collects once a line of input has come.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

class Order { public long Price; }

class Shop
{
    static readonly List<Order> Kept = new List<Order>();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Reject() { throw new InvalidOperationException(); }

    static void Main()
    {
        for (int i = 0; i < 1000; i++)
            Kept.Add(new Order { Price = i });
        for (int i = 0; i < 25; i++)
            try { Reject(); } catch (InvalidOperationException) { }
        Console.WriteLine("ready");
        Console.ReadLine();
        GC.Collect();
        Console.In.ReadToEnd();
    }
}
