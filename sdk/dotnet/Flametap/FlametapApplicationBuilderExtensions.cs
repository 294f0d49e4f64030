using System.Diagnostics;
using System.Globalization;
using Flametap;
using Microsoft.AspNetCore.Diagnostics;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Routing;

namespace Microsoft.AspNetCore.Builder;

/// <summary>Flametap for ASP.NET Core.</summary>
// Nothing else may name a type of ASP.NET, and no type may derive from one: a console program has to
// be able to load and scan this assembly.
public static class FlametapApplicationBuilderExtensions
{
    private static readonly string[] Methods = ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "QUERY"];

    /// <summary>Makes each request a transaction, with its route, its status and the ids of its activity.</summary>
    /// <param name="app">The middleware that is added later is part of the transaction.</param>
    /// <param name="isSampled">
    /// Which requests a sampler that runs on demand is to run for. By default, those whose trace is sampled.
    /// </param>
    public static IApplicationBuilder UseFlametap(this IApplicationBuilder app, Func<HttpContext, bool>? isSampled = null)
    {
        ArgumentNullException.ThrowIfNull(app);
        Profiler.EnsureStarted();
        // An error page runs the pipeline a second time.
        return !Native.IsSupported ? app : app.Use(next => context =>
            context.Features.Get<Span>() is null ? ServeAsync(context, next, isSampled?.Invoke(context)) : next(context));
    }

    private static async Task ServeAsync(HttpContext context, RequestDelegate next, bool? sampled)
    {
        // A client chooses the method, and must not choose how many names there are.
        var method = Methods.Contains(context.Request.Method) ? context.Request.Method : "HTTP";
        var route = RouteOf(context);
        var span = Begin(context, NameOf(method, route), sampled);
        int? status = null;
        var failed = false;

        context.Features.Set(span);
        span.SetTag("http.method", method);
        try
        {
            await next(context).ConfigureAwait(false);
        }
        catch (Exception fault)
        {
            // This is what the server will make of it.
            var answer = fault is BadHttpRequestException bad ? bad.StatusCode
                : context.RequestAborted.IsCancellationRequested ? StatusCodes.Status499ClientClosedRequest
                : StatusCodes.Status500InternalServerError;
            (status, failed) = (context.Response.HasStarted ? null : answer, answer >= 500);
            throw;
        }
        finally
        {
            if (route is null && (route = RouteOf(context)) is not null)
            {
                span.SuggestName(NameOf(method, route));
            }
            if (route is not null)
            {
                span.SetTag("http.route", route);
            }
            status ??= context.Response.StatusCode;
            span.End(status.Value.ToString(CultureInfo.InvariantCulture), failed || status >= 500);
        }
    }

    private static Span Begin(HttpContext context, string name, bool? sampled)
    {
        if (Activity.Current is not { IdFormat: ActivityIdFormat.W3C } activity)
        {
            // With no logger and no tracer, ASP.NET makes no activity.
            var traced = ActivityContext.TryParse(context.Request.Headers.TraceParent, null, out var caller);
            return new Span(null, name, (traced ? caller.TraceId : ActivityTraceId.CreateRandom()).ToHexString(), null,
                sampled ?? caller.TraceFlags.HasFlag(ActivityTraceFlags.Recorded));
        }
        if (Activities.SpanOf(activity) is not { } known)
        {
            return Activities.Begin(activity, null, name, sampled ?? activity.Recorded);
        }
        // Its source is followed as well.
        known.SuggestName(name);
        return known;
    }

    private static string NameOf(string method, string? route) => route is null ? method : $"{method} {route}";

    /// <summary>A request that is sent to an error page keeps its own route.</summary>
    private static string? RouteOf(HttpContext context)
    {
        var endpoint = context.Features.Get<IExceptionHandlerFeature>() is { } failure ? failure.Endpoint
            : context.Features.Get<IStatusCodeReExecuteFeature>() is { } rerun ? rerun.Endpoint
            : context.GetEndpoint();
        if (endpoint is not RouteEndpoint { RoutePattern: { RawText: { } route } pattern })
        {
            return null;
        }
        // All actions share a conventional route, such as {controller=Home}/{action=Index}/{id?}.
        foreach (var (name, value) in pattern.RequiredValues)
        {
            if (value is string text && pattern.GetParameter(name) is not null)
            {
                route = Substitute(route, name, text);
            }
        }
        return route.StartsWith('/') ? route : "/" + route;
    }

    private static string Substitute(string route, string parameter, string value)
    {
        foreach (var next in "}=:?")
        {
            var start = route.IndexOf($"{{{parameter}{next}", StringComparison.OrdinalIgnoreCase);
            if (start >= 0)
            {
                return string.Concat(route.AsSpan(0, start), value, route.AsSpan(route.IndexOf('}', start) + 1));
            }
        }
        return route;
    }
}
