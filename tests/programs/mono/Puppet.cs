// Obeys lines on stdin, and answers each with its pid.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Item { public object Next; }
// Apart from the items that are kept, since a stale word on a stack may keep any garbage alive.
class Chaff { }

class Stuck
{
    public static readonly SemaphoreSlim Entered = new SemaphoreSlim(0), Released = new SemaphoreSlim(0);
    ~Stuck() { Entered.Release(); Released.Wait(); }
}

static class Puppet
{
    static readonly List<Item> kept = new List<Item>();
    static volatile bool calm;
    static int restless;
    static readonly List<Item[]> unused = new List<Item[]>();
    static object sink;

    [DllImport("libc")] static extern int getpid();
    [DllImport("libc")] static extern int open(string path, int flags);
    [DllImport("libc")] static extern unsafe long read(int fd, byte* text, long size);
    [DllImport("libc")] static extern int close(int fd);
    [DllImport("libc")] static extern unsafe long atol(byte* text);
    [DllImport("libc")] static extern int strverscmp(IntPtr one, IntPtr other);

    // Not the CPU clock: on a busy machine, reading that has a thread preempted between all ticks.
    static unsafe long CpuMilliseconds()
    {
        byte* text = stackalloc byte[64];
        int fd = open("/proc/thread-self/schedstat", 0);
        read(fd, text, 63);
        close(fd);
        return atol(text) / 1000000;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Keep(int count) { while (count-- > 0) kept.Add(new Item()); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Churn(int count) { while (count-- > 0) sink = new Chaff(); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Step(long value) => value * 31 + 7;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spin(int milliseconds)
    {
        long value = 0;
        for (long end = CpuMilliseconds() + milliseconds; CpuMilliseconds() < end;) {
            for (int i = 0; i < 100000; i++)
                value = Step(value);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void SpinNatively(int milliseconds)
    {
        IntPtr text = Marshal.StringToHGlobalAnsi(new string('a', 100000));
        for (long end = CpuMilliseconds() + milliseconds; CpuMilliseconds() < end;)
            strverscmp(text, text + 1);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw(int count)
    {
        while (count-- > 0) {
            try { throw new FormatException(); } catch (FormatException) { }
        }
    }

    static void Contend()
    {
        var waiter = new Thread(() => { lock (kept) { } });
        lock (kept) {
            waiter.Start();
            while ((waiter.ThreadState & System.Threading.ThreadState.WaitSleepJoin) == 0)
                Thread.Yield();
        }
        waiter.Join();
    }

    static void BlockFinalizer()
    {
        do {
            sink = new Stuck();
            sink = null;
            GC.Collect();
        } while (!Stuck.Entered.Wait(10));
    }

    static void Work()
    {
        for (int round = 0;; round++) {
            Item list = null;
            for (int i = 0; i < 500; i++)
                list = new Item { Next = list };
            sink = new Dictionary<Item, string> { { list, "n" + round } };
            Interlocked.Increment(ref restless);
            if (!calm) {
                lock (kept)
                    Throw(1);
            }
            Interlocked.Decrement(ref restless);
            if (round % 16 == 0)
                Thread.Sleep(1);
        }
    }

    // Even unprofiled, Mono crashes or hangs if it exits while threads throw or contend.
    static void LeaveThreadsAllocating()
    {
        calm = true;
        while (Interlocked.Add(ref restless, 0) > 0)
            Thread.Sleep(1);
    }

    static void Main()
    {
        Console.WriteLine(getpid());
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine(getpid())) {
            string[] words = line.Split(' ');
            int.TryParse(words[words.Length - 1], out int count);
            switch (words[0]) {
            case "keep": Keep(count); break;
            case "churn": Churn(count); break;
            case "spin": Spin(count); break;
            case "spin-natively": SpinNatively(count); break;
            case "throw": Throw(count); break;
            case "contend": Contend(); break;
            case "block-finalizer": BlockFinalizer(); break;
            case "free-finalizer": Stuck.Released.Release(1 << 20); break;
            case "collect": GC.Collect(); break;
            case "enable": Tapline.Profiler.Enable(words[1]); break;
            case "disable": Tapline.Profiler.Disable(words[1]); break;
            case "heapshot": Tapline.Profiler.Heapshot(words[1]); break;
            case "run": Process.Start(words[1]).WaitForExit(); break;
            case "exit": LeaveThreadsAllocating(); Environment.Exit(count); break;
            case "threads":
                while (count-- > 0)
                    new Thread(Work) { IsBackground = true }.Start();
                break;
            default: throw new ArgumentException(line);
            }
        }
        LeaveThreadsAllocating();
    }
}
