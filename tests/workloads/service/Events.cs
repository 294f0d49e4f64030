using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Workload;

/// <summary>Allocates, throws, waits for locks and collects, and tells how much of each it did.</summary>
internal static class Events
{
    private const int SmallSize = 128;
    private const int ArrayHeader = 24;
    private static readonly object SharedGate = new();
    private static object? s_latest;
    private static int s_calls;

    public static Dictionary<string, long[]> RunAll() => new()
    {
        ["allocate"] = Allocate(1500, SmallSize),
        ["throw"] = Throw(500),
        ["contend"] = Contend(5),
        ["collect"] = Collect(3),
    };

    /// <summary>
    /// Returns the bytes of <see cref="Much"/>, of <see cref="Little"/>, which makes a third as many in objects of
    /// <paramref name="size"/> bytes, and of the whole process, all by the runtime's own counters.
    /// </summary>
    public static long[] Allocate(int megabytes, int size)
    {
        // In a fixed order, the two could keep step with the ticks of .NET 8.
        var random = new Random(1);
        var turn = Math.Max(size, 4096);
        var before = GC.GetTotalAllocatedBytes(precise: true);
        long much = 0, little = 0;
        while (much + little < megabytes * 1_000_000L)
        {
            var start = GC.GetAllocatedBytesForCurrentThread();
            if (random.Next(4) > 0)
            {
                Much(turn);
                much += GC.GetAllocatedBytesForCurrentThread() - start;
            }
            else
            {
                Little(turn, size);
                little += GC.GetAllocatedBytesForCurrentThread() - start;
            }
        }
        return [much, little, GC.GetTotalAllocatedBytes(precise: true) - before];
    }

    /// <summary>Returns how often <see cref="Refuse"/> and <see cref="Lose"/> threw.</summary>
    public static long[] Throw(int times)
    {
        var caught = new long[2];
        for (var i = 0; i < 4 * times; i++)
        {
            try
            {
                (i % 4 > 0 ? (Action)Refuse : Lose)();
            }
            catch (Exception exception) when (exception is InvalidOperationException or KeyNotFoundException)
            {
                caught[exception is InvalidOperationException ? 0 : 1]++;
            }
        }
        return caught;
    }

    /// <summary>Returns the nanoseconds that <see cref="WaitForLock"/> took.</summary>
    public static long[] Contend(int times)
    {
        long waited = 0;
        for (var i = 0; i < times; i++)
        {
            var gate = new object();
            var waiter = Thread.CurrentThread;
            using SemaphoreSlim held = new(0), wanted = new(0);
            var holder = new Thread(() => HoldLock(gate, held, wanted, waiter));
            holder.UnsafeStart();
            held.Wait();
            wanted.Release();
            waited += WaitForLock(gate);
            holder.Join();
        }
        return [waited];
    }

    /// <summary>A fixed amount of work, with 100 KB of garbage. Every tenth call throws, and sleeps in a lock.</summary>
    public static void Assorted()
    {
        Much(100_000);
        if (Interlocked.Increment(ref s_calls) % 10 > 0)
        {
            lock (SharedGate)
            {
                return;
            }
        }
        lock (SharedGate)
        {
            Thread.Sleep(1);
        }
        try
        {
            Refuse();
        }
        catch (InvalidOperationException exception)
        {
            s_latest = exception;
        }
    }

    /// <summary>Returns the nanoseconds for which the runtime says that it paused.</summary>
    public static long[] Collect(int times)
    {
        var live = new LinkedList<int>(Enumerable.Range(0, 500_000));
        var before = GC.GetTotalPauseDuration();
        CollectAll(times);
        GC.KeepAlive(live);
        return [(long)(GC.GetTotalPauseDuration() - before).TotalNanoseconds];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void CollectAll(int times)
    {
        for (var i = 0; i < times; i++)
        {
            GC.Collect();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Much(int bytes)
    {
        for (var made = 0; made < bytes; made += SmallSize)
        {
            s_latest = new byte[SmallSize - ArrayHeader];
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Little(int bytes, int size)
    {
        for (var made = 0; made < bytes; made += size)
        {
            s_latest = new char[(size - ArrayHeader) / 2];
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Refuse() => throw new InvalidOperationException("a secret");

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Lose() => throw new KeyNotFoundException();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long WaitForLock(object gate)
    {
        var began = Stopwatch.GetTimestamp();
        lock (gate)
        {
            return (long)Stopwatch.GetElapsedTime(began).TotalNanoseconds;
        }
    }

    private static void HoldLock(object gate, SemaphoreSlim held, SemaphoreSlim wanted, Thread waiter)
    {
        lock (gate)
        {
            held.Release();
            wanted.Wait();
            SpinWait.SpinUntil(() => waiter.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin));
            Thread.Sleep(100);
        }
    }
}
