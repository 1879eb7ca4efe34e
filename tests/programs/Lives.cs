// One object that survives collections and is then dropped, and one that is kept.
using System;
using System.Threading;

class Widget { public long Weight = 1; }
class Shelf { public Widget Widget; }

static class Lives
{
    public static Shelf kept, dropped;

    static void Stock()
    {
        kept = new Shelf { Widget = new Widget() };
        dropped = new Shelf { Widget = new Widget() };
    }

    static void OnOtherStack(ThreadStart work)
    {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    static void Pause()
    {
        Console.WriteLine("ready");
        Console.ReadLine();
    }

    static void Main()
    {
        Pause();
        OnOtherStack(Stock);
        GC.Collect(0);
        OnOtherStack(() => dropped = null);
        Pause();
    }
}
