using System.Diagnostics;

namespace Workload;

/// <summary>One route for each behaviour that a profile must get right.</summary>
internal static class Routes
{
    private static readonly ActivitySource Jobs = new("Workload.Jobs");
    private static readonly HttpClient Client = new(new SocketsHttpHandler { UseProxy = false });

    public static void Map(WebApplication app)
    {
        app.MapGet("/ping", () => "pong");
        app.MapGet("/burn/{n}", BurnAsync);
        app.MapGet("/split", (int ms = 50) => Split.Run(ms));
        app.MapGet("/mixed", MixedAsync);
        app.MapGet("/parts", Parts.RunAsync);
        app.MapGet("/replacement", (int ms = 50) => Replacement.Caller(ms));
        app.MapGet("/delay", (int ms = 50) => Task.Delay(ms));
        app.MapGet("/call", CallAsync);
        app.MapGet("/parallel", ParallelAsync);
        app.MapGet("/native", Native);
        app.MapGet("/deep", (int frames = 150, int ms = 50) => Work.Recurse(frames, ms));
        app.MapGet("/shapes", (int ms = 50) => Shapes.RunAsync(ms));
        app.MapGet("/precompiled", (int ms = 50) => Work.Precompiled(ms));
        app.MapGet("/dynamic", (string name, int ms = 50) => DynamicCode.RunAndCollect(name, ms));
        app.MapGet("/status/{code}", (int code) => Results.StatusCode(code));
        app.MapGet("/orders/{id}", (string id) => new { id });
        app.MapGet("/job", JobAsync);
        app.MapGet("/thread", (int ms = 50) => Threads.StartBurning(ms));
        app.MapGet("/trace", CurrentTrace);
        app.MapGet("/work", WorkAsync);
        app.MapGet("/park", (int threads) => Threads.Park(threads));
        app.MapGet("/spawn", SpawnAsync);
        app.MapGet("/allocate", (int mb = 100, int size = 128) => Events.Allocate(mb, size));
        app.MapGet("/throw", (int times = 10) => Events.Throw(times));
        app.MapGet("/contend", (int times = 5) => Events.Contend(times));
        app.MapGet("/collect", (int times = 5) => Events.Collect(times));
        app.MapGet("/assorted", Events.Assorted);
        app.MapGet("/exec", Replacing.Exec);
        app.MapGet("/exit", Exit);
        app.MapControllers();
    }

    private static async Task<IResult> BurnAsync(int n, int ms = 20, int rounds = 1)
    {
        if (n < 0 || n >= Work.Burners.Length)
        {
            return Results.NotFound();
        }
        for (var round = 0; round < rounds; round++)
        {
            Work.Burners[n](ms);
            await Task.Delay(2);
        }
        return Results.Ok();
    }

    private static async Task MixedAsync(int cpu = 0, int delay = 0, int sleep = 0)
    {
        Work.Compute(cpu);
        await Task.Delay(delay);
        Work.Nap(sleep);
    }

    // The address is the listener's own, so a Host header cannot send the call elsewhere.
    private static Task<string> CallAsync(HttpContext context, int ms = 50) =>
        Client.GetStringAsync($"http://127.0.0.1:{context.Connection.LocalPort}/delay?ms={ms}");

    private static Task ParallelAsync(int ms = 50) =>
        Task.WhenAll(Task.Run(() => Work.Left(ms)), Task.Run(() => Work.Right(ms)));

    private static void Native(int ms = 50, int sleep = 0, int rounds = 1)
    {
        for (var round = 0; round < rounds; round++)
        {
            Work.NativeSpin(ms);
            Work.Nap(sleep);
        }
    }

    private static Task JobAsync(int ms = 50)
    {
        using var detached = ExecutionContext.SuppressFlow();
        return Task.Run(() =>
        {
            using var activity = Jobs.StartActivity("resize-image");
            Work.Job(ms);
        });
    }

    private static IResult CurrentTrace() => Results.Json(new
    {
        trace_id = Activity.Current?.TraceId.ToHexString(),
        recorded = Activity.Current?.Recorded,
    });

    private static async Task WorkAsync(int us = 100)
    {
        Work.Brief(us);
        await Task.Yield();
    }

    private static async Task<string> SpawnAsync()
    {
        var start = new ProcessStartInfo(Environment.ProcessPath!, [typeof(Routes).Assembly.Location, "hello"])
        {
            RedirectStandardOutput = true,
        };
        using var child = Process.Start(start)!;
        var output = await child.StandardOutput.ReadToEndAsync();
        await child.WaitForExitAsync();
        return output;
    }

    private static void Exit(IHostApplicationLifetime lifetime, int code = 0)
    {
        Environment.ExitCode = code;
        lifetime.StopApplication();
    }
}
