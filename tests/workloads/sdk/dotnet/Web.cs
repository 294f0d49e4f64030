using System.Diagnostics;
using Flametap;
using Microsoft.AspNetCore.Mvc;

namespace Driver;

/// <summary>A service with the one line.</summary>
internal static class Web
{
    private static readonly HttpClient Http = new(new SocketsHttpHandler { UseProxy = false });

    /// <summary>Returns its port.</summary>
    public static int Start(bool logs)
    {
        var builder = WebApplication.CreateBuilder(["--urls", "http://127.0.0.1:0"]);
        builder.Logging.ClearProviders();
        if (logs)
        {
            builder.Logging.AddFilter("", LogLevel.Critical).AddConsole();
        }
        builder.Services.AddControllers();

        var app = builder.Build();
        app.UseWhen(context => context.Request.Query.ContainsKey("outside"), outside => outside.UseExceptionHandler("/error"));
        app.UseFlametap();
        app.UseWhen(context => context.Request.Query.ContainsKey("handled"), handled => handled.UseExceptionHandler("/error"));
        if (logs)
        {
            // So that the route is known only once the request is under way.
            app.UseRouting();
        }
        app.MapGet("/orders/{id}", () => Activity.Current?.SpanId.ToHexString() ?? "");
        app.MapGet("/call", () => Http.GetStringAsync(app.Urls.Single() + "/header"));
        app.MapGet("/header", (HttpRequest request) => request.Headers.TraceParent.ToString());
        app.MapGet("/throw/{id}", string () => throw new TimeoutException());
        app.MapGet("/bad", string () => throw new BadHttpRequestException("too large", 413));
        app.MapGet("/rename", () => Profiler.Current!.SetName("checkout"));
        app.MapGet("/error", () => "sorry");
        app.MapControllerRoute("default", "mvc/{controller=Home}/{action=Index}/{id?}");
        app.StartAsync().Wait();
        return new Uri(app.Urls.Single()).Port;
    }
}

public sealed class CartsController : ControllerBase
{
    public IActionResult Show(int id) => Ok(id);
}
