// Runs the libraries Left and Right, and Left again in two other domains.
using System;
using System.Reflection;
using Tapline;

static class Twins
{
    static void Run(string library, int count) =>
        Assembly.Load(library).GetType("Twin").GetMethod("Run").Invoke(null, new object[] { count });

    static void RunLeft() => Run("Left", 1000);

    static void Main()
    {
        Run("Left", 10);
        Profiler.Heapshot("one");
        Run("Right", 200);
        Run("Left", 20);
        Profiler.Heapshot("both");
        for (int i = 0; i < 2; i++) {
            AppDomain domain = AppDomain.CreateDomain("other");
            domain.DoCallBack(RunLeft);
            AppDomain.Unload(domain);
        }
    }
}
