// A comment that ends a line with a number says how often that line runs.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Shapes {
struct Point {
    public int X;
}

class Outer {
    public class Middle {
        public class Inner {
            [MethodImpl(MethodImplOptions.NoInlining)]
            public static int Deep(int[] numbers, ref string text)
            {
                return numbers.Length + text.Length; // 1
            }
        }
    }
}

class Covered {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static T Same<T>(T value)
    {
        return value; // 5
    }

    static int Sort(int number)
    {
        if (number % 3 == 0) // 30
            return 1; // 10
        if (number < 0) // 20
            return 2; // 0
        return 3; // 20
    }

    static void Never(int first, int second)
    {
        Console.WriteLine(first + second); // 0
    }

    static void Echo()
    {
        Console.WriteLine(System.Diagnostics.Process.GetCurrentProcess().Id);
    }

    static void Main(string[] arguments)
    {
        for (int i = 0; i < 30; i++)
            Sort(i); // 30
        Same(1); // 1
        Same(2);
        Same("three");
        Same(new object());
        Same(new Point { X = 5 });
        string text = "";
        Outer.Middle.Inner.Deep(new int[1], ref text);
        new Dictionary<long, Point>().Add(1, new Point());
        if (arguments.Length == 0)
            return; // 1
        if (arguments[0] == "domains") {
            for (int i = 0; i < 3; i++) {
                var domain = AppDomain.CreateDomain("other");
                domain.ExecuteAssembly(arguments[1]);
                AppDomain.Unload(domain);
            }
            return;
        }
        do
            Echo();
        while (Console.ReadLine() != null);
    }
}
}
