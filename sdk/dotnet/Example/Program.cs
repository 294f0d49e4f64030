// A service that OpenTelemetry traces, and whose slow spans each get a profile.
//
//   dotnet run -- --urls http://127.0.0.1:5000 --profiles /tmp/profiles
//   curl http://127.0.0.1:5000/primes/3000000

using System.Diagnostics;
using Example;
using Flametap;
using OpenTelemetry.Trace;

using var source = new ActivitySource("Example");
Profiler.Start(new() { Service = "example", ActivitySources = { source.Name }, Log = Console.Error.WriteLine });

var builder = WebApplication.CreateBuilder(args);
var folder = Directory.CreateDirectory(builder.Configuration["profiles"] ?? "profiles");
builder.Services.AddOpenTelemetry().WithTracing(tracing => tracing
    .AddAspNetCoreInstrumentation()
    .AddSource(source.Name)
    .AddProcessor(new ProfileProcessor(folder.FullName, slow: TimeSpan.FromMilliseconds(100)))
    .AddConsoleExporter());

var app = builder.Build();
app.UseFlametap();
app.MapGet("/primes/{below}", async (int below) =>
{
    using (source.StartActivity("check quota"))
    {
        await Task.Delay(50);
    }
    using (source.StartActivity("count"))
    {
        return Primes.Count(below);
    }
});
app.Run();
