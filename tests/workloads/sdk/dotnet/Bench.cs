using System.Diagnostics;
using Flametap;

namespace Driver;

/// <summary>What the SDK costs the thread that calls it, in microseconds.</summary>
internal static class Bench
{
    private const int Burst = 1000;
    private const int Bursts = 25;

    private static readonly AsyncLocal<object> Plain = new();

    public static double Measure(string what)
    {
        switch (what)
        {
            case "transaction":
                return Time(() => Profiler.Begin("GET /orders/{id}", "4bf92f3577b34da6a3ce929d0e0e4736").End("200"));
            case "switch":
                var spans = new List<Span>();
                var cost = TimeSwitch(() => spans.Add(Profiler.Begin("open")));
                spans.ForEach(span => span.End());
                return cost - TimeSwitch(() => Plain.Value = new object());
            default:
                throw new InvalidDataException($"no such benchmark: {what}");
        }
    }

    /// <summary>It pauses between bursts, because a mark that is dropped for want of room costs less.</summary>
    private static double Time(Action action)
    {
        var total = TimeSpan.Zero;
        for (var burst = 0; burst < Bursts; burst++)
        {
            var began = Stopwatch.GetTimestamp();
            for (var left = Burst; left > 0; left--)
            {
                action();
            }
            total += Stopwatch.GetElapsedTime(began);
            Thread.Sleep(20);
        }
        return total.TotalMicroseconds / (Burst * Bursts);
    }

    /// <summary>Changes context as the thread pool does between two continuations.</summary>
    private static double TimeSwitch(Action makeCurrent)
    {
        var empty = ExecutionContext.Capture()!;
        var contexts = new ExecutionContext[2];
        for (var each = 0; each < contexts.Length; each++)
        {
            makeCurrent();
            contexts[each] = ExecutionContext.Capture()!;
            ExecutionContext.Restore(empty);
        }

        var turn = 0;
        var cost = Time(() => ExecutionContext.Restore(contexts[turn ^= 1]));
        ExecutionContext.Restore(empty);
        return cost;
    }
}
