using System.Globalization;
using System.Net;
using System.Text.Json;

namespace Workload;

/// <summary>The service that the end-to-end tests and the benchmarks profile.</summary>
internal static class Program
{
    private static int Main(string[] args)
    {
        switch (args)
        {
            case ["console", var ms, var code]:
                Work.Startup(int.Parse(ms, CultureInfo.InvariantCulture));
                return int.Parse(code, CultureInfo.InvariantCulture);
            case ["events"]:
                Console.WriteLine(JsonSerializer.Serialize(Events.RunAll()));
                return 0;
            case ["hello"]:
                Console.WriteLine("hello");
                return 0;
            // A marker only makes the command line unique.
            case [] or ["--no-logging"] or ["--marker", _]:
                Serve(logging: args is not ["--no-logging"]);
                return Environment.ExitCode;
            default:
                Console.Error.WriteLine("usage: Service.dll [--no-logging | --marker WORD | hello | events | console MS CODE]");
                return 2;
        }
    }

    private static void Serve(bool logging)
    {
        // Requests must overlap even when there are more of them than cores.
        ThreadPool.SetMinThreads(16, 1);

        var builder = WebApplication.CreateBuilder(
            new WebApplicationOptions { ContentRootPath = AppContext.BaseDirectory });
        builder.WebHost.ConfigureKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, 0));
        builder.Services.AddControllers();
        builder.Logging.SetMinimumLevel(LogLevel.Warning);
        builder.Logging.AddConsole(console => console.LogToStandardErrorThreshold = LogLevel.Trace);
        if (!logging)
        {
            builder.Logging.ClearProviders();
        }

        using var app = builder.Build();
        Routes.Map(app);
        app.Start();
        Console.WriteLine(
            $"listening on {app.Urls.Single()} pid {Environment.ProcessId} runtime {Environment.Version.Major}");
        app.WaitForShutdown();
    }
}
