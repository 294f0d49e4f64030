using System.Collections.Concurrent;
using System.Diagnostics;
using Flametap;

namespace Driver;

/// <summary>
/// Passes spans around in all the ways that .NET has. A probe reads WHERE:SPAN:THREAD:TIME, and says
/// that the marks must have that thread run the span of that name at that time.
/// </summary>
internal sealed class Flow
{
    private static readonly ActivitySource Followed = new("Kit.Jobs");
    private static readonly ActivitySource Other = new("Other");

    private readonly ConcurrentQueue<string> probes = [];

    public async Task<IEnumerable<string>> RunAsync()
    {
        using var tracer = new ActivityListener
        {
            ShouldListenTo = source => source == Other,
            Sample = (ref ActivityCreationOptions<ActivityContext> _) => ActivitySamplingResult.AllDataAndRecorded,
        };
        ActivitySource.AddActivityListener(tracer);

        await FollowAwaitsAsync();
        await OutliveAsync();
        await FollowActivitiesAsync();
        SetActivitiesByHand();
        await ProfileBlocksAsync();
        Probe("at-last", "");
        return probes;
    }

    private void Probe(string where, string span) =>
        probes.Enqueue($"{where}:{span}:{Path.GetFileName(new FileInfo("/proc/thread-self").LinkTarget)}:{Stopwatch.GetTimestamp()}");

    private async Task FollowAwaitsAsync()
    {
        using var span = Profiler.Begin("awaits");
        await Task.Delay(1);
        Probe("after-await", "awaits");
        Parallel.For(0, 4, _ => Probe("parallel", "awaits"));

        var thread = new Thread(() => Probe("thread", "awaits"));
        thread.Start();
        thread.Join();

        var done = new TaskCompletionSource();
        ThreadPool.UnsafeQueueUserWorkItem(_ =>
        {
            Probe("no-context", "");
            using (span.Enter())
            {
                Probe("entered", "awaits");
            }
            Probe("left", "");
            done.SetResult();
        }, null);
        await done.Task;
        Probe("continued-inline", "awaits");

        using (Profiler.Begin("inner"))
        {
            Probe("inner-transaction", "inner");
        }
        Probe("after-inner-transaction", "awaits");

        var nested = span.BeginSpan("nested");
        Probe("nested", "nested");
        await Task.Run(nested.Dispose);
        Probe("nested-ended-elsewhere", "awaits");
    }

    private async Task OutliveAsync()
    {
        var ended = new TaskCompletionSource();
        Task straggler;
        using (var span = Profiler.Begin("brief"))
        {
            span.BeginSpan("never-ended");
            straggler = ended.Task.ContinueWith(_ => Probe("after-the-end", ""), TaskScheduler.Default);
        }
        Probe("ended-around-a-span", "");
        ended.SetResult();
        await straggler;
    }

    private async Task FollowActivitiesAsync()
    {
        using (Followed.StartActivity("lone-call", ActivityKind.Client))
        {
            Probe("call-outside-a-transaction", "");
        }
        using var job = Followed.StartActivity("job")!;
        await Task.Yield();
        Probe("activity", "job");
        using (Profiler.Current!.BeginSpan("by-hand"))
        {
            using (Followed.StartActivity("query", ActivityKind.Client))
            {
                await Task.Delay(1);
                Probe("child-activity", "query");
            }
            Probe("after-child-activity", "by-hand");
            using (Other.StartActivity("other", ActivityKind.Internal, job.Context))
            {
                Probe("other-source", "by-hand");
            }
            Probe("after-other-source", "by-hand");
        }
        using (var activity = Followed.StartActivity("unnamed")!)
        {
            Profiler.Current.SetName("chosen");
            activity.DisplayName = "overruled";
            Profiler.Current.Transaction.SetTag("from", Profiler.Current.Transaction.SpanId);
        }
        using (Followed.StartActivity("message", ActivityKind.Consumer))
        {
            Probe("consumer", "message");
        }
        Probe("after-consumer", "job");
        job.DisplayName = "renamed";
        job.SetStatus(ActivityStatusCode.Error);
    }

    private void SetActivitiesByHand()
    {
        using var first = Followed.StartActivity("first");
        Activity.Current = null;
        Probe("set-to-null", "");
        using var second = Followed.StartActivity("second");
        Activity.Current = first;
        Probe("set-to-another", "first");
        Activity.Current = second;
        Probe("set-back", "second");
    }

    private async Task ProfileBlocksAsync()
    {
        using var span = Profiler.Begin("around", sampled: false);
        await Profiler.RunAsync("block", async () =>
        {
            await Task.Yield();
            Probe("block", "block");
        });
        try
        {
            Profiler.Run("throws", () => throw new TimeoutException());
        }
        catch (TimeoutException)
        {
            Probe("after-a-throw", "around");
        }
    }
}
