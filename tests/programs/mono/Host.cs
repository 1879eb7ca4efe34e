// Uses a library that Mono cannot find by itself, once a line on stdin lets it.
using System;
using System.Reflection;
using System.Runtime.CompilerServices;

class Remote : MarshalByRefObject {
    public int Field;
}

static class Host {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Take(Part part) => part.Number;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Make() => Take(new Part());

    static int Never(Part part) => -part.Number;

    static void Touch(Remote remote)
    {
        int sum = 0;
        for (int i = 0; i < 3; i++) {
            remote.Field = i;
            sum += remote.Field;
        }
    }

    static void Main(string[] arguments)
    {
        Touch(new Remote());
        Console.WriteLine(System.Diagnostics.Process.GetCurrentProcess().Id);
        Console.ReadLine();
        AppDomain.CurrentDomain.AssemblyResolve += (sender, wanted) => Assembly.LoadFrom(arguments[0]);
        Console.WriteLine(Make());
        Console.ReadLine();
    }
}
