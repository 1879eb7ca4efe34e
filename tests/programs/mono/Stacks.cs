// Allocates under every kind of frame that is hard to walk through.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

public class Mark { }
class Trouble : Exception { }
class First { }
class Second { }

class Box<T> where T : class
{
    [MethodImpl(MethodImplOptions.NoInlining)] public void Fill() { Stacks.Leaf(); }
    [MethodImpl(MethodImplOptions.NoInlining)] public static void Build() => Stacks.Leaf();
}

class Lazy
{
    public static readonly int Value;
    static Lazy() { Stacks.Leaf(); Value = 1; }
}

public class Visitor : MarshalByRefObject
{
    public void Visit() { for (int i = 0; i < 10; i++) Stacks.Leaf(); }
}

public static unsafe class Stacks
{
    struct Page { public fixed byte Bytes[5000]; }
    struct Book { public fixed byte Bytes[70000]; }
    delegate int Comparer(IntPtr a, IntPtr b);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, Comparer comparer);

    public static object Sink;

    [MethodImpl(MethodImplOptions.NoInlining)] public static void Leaf() { Sink = new Mark(); }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Touch(byte* bytes) { *bytes = 1; Leaf(); }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Large() { Page page; Touch(page.Bytes); }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Huge() { Book book; Touch(book.Bytes); }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Sized(int size) { byte* bytes = stackalloc byte[size]; Touch(bytes); }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Generic<T>() => Leaf();
    [MethodImpl(MethodImplOptions.NoInlining)] static int Deep(int depth) { Leaf(); return depth == 0 ? 0 : Deep(depth - 1) + 1; }
    [MethodImpl(MethodImplOptions.NoInlining)] static bool Filter() { Leaf(); return true; }
    static int Compare(IntPtr a, IntPtr b) { Leaf(); return *(int*)a - *(int*)b; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Handlers()
    {
        try {
            try { throw new Trouble(); } finally { Leaf(); }
        } catch (Trouble) when (Filter()) {
            Leaf();
        }
    }

    static void Emitted(int number)
    {
        var method = new DynamicMethod("Emitted" + number, null, null, typeof(Stacks));
        var code = method.GetILGenerator();
        for (int i = 0; i < number; i++) { // each has a frame of another size
            code.Emit(OpCodes.Ldloca, code.DeclareLocal(typeof(decimal)));
            code.Emit(OpCodes.Initobj, typeof(decimal));
        }
        code.Emit(OpCodes.Call, typeof(Stacks).GetMethod("Leaf"));
        code.Emit(OpCodes.Ret);
        ((Action)method.CreateDelegate(typeof(Action)))();
    }

    static void Main()
    {
        for (int round = 0; round < 10; round++) {
            new Box<First>().Fill();
            new Box<Second>().Fill();
            new Box<Second>().Fill();
            Box<First>.Build();
            Box<Second>.Build();
            foreach (Action action in new Action[] { Generic<First>, Generic<Second>, Generic<int>, Large, Huge, Handlers })
                action();
            Sized(16 + 48 * round);
            Deep(300);
            qsort(new[] { 2, 1 }, (IntPtr)2, (IntPtr)4, Compare);
            new List<string> { "b", "a" }.Sort((a, b) => { Leaf(); return 0; });
            Sink = Enumerable.Range(0, 50).GroupBy(n => "k" + n % 7).ToDictionary(g => g.Key, g => g.ToList());
            Task.Run(() => Leaf()).Wait();
            typeof(Stacks).GetMethod("Leaf").Invoke(null, null);
            Emitted(round + Lazy.Value);
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        for (int round = 0; round < 2; round++) {
            var domain = AppDomain.CreateDomain("guest");
            ((Visitor)domain.CreateInstanceAndUnwrap(typeof(Visitor).Assembly.FullName, "Visitor")).Visit();
            AppDomain.Unload(domain);
        }
    }
}
