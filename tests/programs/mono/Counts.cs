// Clauses, wrappers and methods without statements, each a known number of times.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Plain { public int Number { get; set; } }
class Boxed<T> { }
class Unused { }

static class Counts
{
    delegate IntPtr Start(IntPtr argument);

    [DllImport("libc")] static extern int getppid();
    [DllImport("libpthread.so.0")] static extern int pthread_create(out IntPtr thread, IntPtr attributes, Start start, IntPtr argument);
    [DllImport("libpthread.so.0")] static extern int pthread_join(IntPtr thread, IntPtr result);

    static readonly Start callBack = CallBack;
    static int sum;

    static IntPtr CallBack(IntPtr argument) => argument;

    static IEnumerable<int> Numbers() { yield return 1; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail() { try { throw new FormatException(); } finally { sum++; } }

    static void Main(string[] arguments)
    {
        for (int i = 0; i < 300; i++) {
            try { sum += getppid() & 1; } finally { sum++; }
        }
        for (int i = 0; i < 40; i++) {
            lock (callBack)
                sum += new Plain().Number;
        }
        for (int i = 0; i < 5; i++) {
            try { Fail(); } catch (FormatException) when (sum > 0) { }
            GC.KeepAlive(new object[] { new Boxed<int>(), new Boxed<string>(), new Boxed<Plain>(), Numbers() });
        }
        for (int i = 0; arguments.Length > 0 && i < 5; i++) {
            IntPtr thread;
            pthread_create(out thread, IntPtr.Zero, callBack, IntPtr.Zero);
            pthread_join(thread, IntPtr.Zero);
        }
    }
}
