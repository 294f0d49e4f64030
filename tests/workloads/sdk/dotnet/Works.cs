using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Flametap;

namespace Driver;

/// <summary>The functions work_0 to work_63. Each is compiled when it is first called.</summary>
internal static class Works
{
    private const int ThreadClock = 3;
    private const int Turns = 5;

    private static readonly Lazy<Func<double, long>>[] Functions =
        [.. Enumerable.Range(0, 64).Select(number => new Lazy<Func<double, long>>(() => Compile($"work_{number}")))];

    /// <summary>Computes for so much CPU time.</summary>
    public static void Do(int number, double ms) => Functions[number].Value(ms);

    public static void CompileMany(int count)
    {
        for (var number = 0; number < count; number++)
        {
            Compile($"{new string('x', 900)}{number}")(0);
        }
    }

    public static async Task<string[]> OverlapAsync(int count, double ms, int hogMs)
    {
        var allBegun = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        Task<string>[] all = [.. Enumerable.Range(0, count).Select(TransactAsync)];
        allBegun.SetResult();
        return await Task.WhenAll(all);

        async Task<string> TransactAsync(int number)
        {
            using var span = Profiler.Begin($"overlap {number}");
            await allBegun.Task;
            for (var turn = 0; turn < Turns; turn++)
            {
                await Task.Yield();
                if (turn % 2 == 0)
                {
                    Do(number, ms / Turns);
                }
                else
                {
                    await Task.Run(() => Do(number, ms / Turns));
                }
                for (var hog = Stopwatch.StartNew(); (number, turn) == (0, 2) && hog.ElapsedMilliseconds < hogMs;)
                {
                    Do(0, 10);
                }
            }
            return span.SpanId;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    public static long Spin(double ms)
    {
        var state = 1L;
        for (var end = CpuMs() + ms; CpuMs() < end;)
        {
            for (var step = 0; step < 32768; step++)
            {
                state = (state * 6364136223846793005) + 1;
            }
        }
        return state;
    }

    private static Func<double, long> Compile(string name)
    {
        var method = new DynamicMethod(name, typeof(long), [typeof(double)], typeof(Works));
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Call, typeof(Works).GetMethod(nameof(Spin))!);
        // A tail call would leave no frame.
        code.Emit(OpCodes.Neg);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<double, long>>();
    }

    private static double CpuMs()
    {
        var time = new long[2];
        return GetTime(ThreadClock, time) == 0 ? (time[0] * 1e3) + (time[1] / 1e6) : throw new IOException("no CPU clock");
    }

    [DllImport("libc", EntryPoint = "clock_gettime")]
    private static extern int GetTime(int clock, [Out] long[] time);
}
