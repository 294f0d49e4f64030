using System.Diagnostics;

namespace Flametap;

/// <summary>Makes spans of activities, and keeps the current span in step with <see cref="Activity.Current"/>.</summary>
internal sealed class Activities : IDisposable
{
    private const string Property = "Flametap.Span";
    private const string HttpClientSource = "System.Net.Http";

    private readonly string[] sources;
    private readonly Func<Activity, bool>? isSampled;
    private readonly ActivityListener listener;

    public Activities(ProfilerOptions options)
    {
        sources = [.. options.ActivitySources.Where(name => name is not null)];
        isSampled = options.IsSampled;
        listener = new ActivityListener
        {
            ShouldListenTo = source => source.Name == HttpClientSource || IsNamed(source),
            Sample = (ref ActivityCreationOptions<ActivityContext> creation) => Sample(creation.Source, creation.Kind),
            SampleUsingParentId = (ref ActivityCreationOptions<string> creation) => Sample(creation.Source, creation.Kind),
            ActivityStarted = OnStarted,
            ActivityStopped = OnStopped,
        };
        ActivitySource.AddActivityListener(listener);
        Activity.CurrentChanged += OnCurrentChanged;
    }

    public static Span? SpanOf(Activity? activity) => activity?.GetCustomProperty(Property) as Span;

    /// <summary>Begins a span that has the activity's ids. Without a parent it is a transaction.</summary>
    public static Span Begin(Activity activity, Span? parent, string name, bool sampled)
    {
        var span = new Span(parent, name, activity.TraceId.ToHexString(), activity.SpanId.ToHexString(), sampled, activity);
        activity.SetCustomProperty(Property, span);
        return span;
    }

    public void Dispose()
    {
        Activity.CurrentChanged -= OnCurrentChanged;
        listener.Dispose();
    }

    private bool IsNamed(ActivitySource source) => Array.Exists(sources, name =>
        name.EndsWith('*') ? source.Name.AsSpan().StartsWith(name.AsSpan()[..^1]) : source.Name == name);

    /// <summary>
    /// The least that makes an activity exist, so that a tracer's decision stands. An outgoing call is
    /// wanted only in a transaction, but HttpClient's just where it makes one anyway, so its headers stay.
    /// </summary>
    private static ActivitySamplingResult Sample(ActivitySource source, ActivityKind kind) =>
        (source.Name == HttpClientSource ? Activity.Current is not null : kind != ActivityKind.Client || Span.Current is not null)
            ? ActivitySamplingResult.PropagationData : ActivitySamplingResult.None;

    private void OnStarted(Activity activity)
    {
        var parent = Span.Current;
        var beginsWork = activity.Kind is ActivityKind.Server or ActivityKind.Consumer
            || (activity.Parent is null && parent?.Anchor?.Activity is { } outer && outer.TraceId != activity.TraceId);

        if (parent is not null && !beginsWork)
        {
            Begin(activity, parent, NameOf(activity), sampled: false);
        }
        else if (activity.Kind != ActivityKind.Client)
        {
            Begin(activity, null, NameOf(activity), isSampled?.Invoke(activity) ?? activity.Recorded);
        }
    }

    private static void OnStopped(Activity activity)
    {
        if (SpanOf(activity) is not { } span)
        {
            return;
        }
        if (activity.DisplayName != activity.OperationName || activity.Source.Name == HttpClientSource)
        {
            span.SuggestName(NameOf(activity));
        }
        span.End(failed: activity.Status == ActivityStatusCode.Error);
    }

    /// <summary>HttpClient gives its activities these tags only for a tracer that records them.</summary>
    private static string NameOf(Activity activity) =>
        activity.Source.Name != HttpClientSource ? activity.DisplayName
        : activity.GetTagItem("server.address") is { } host
            ? $"HTTP {activity.GetTagItem("http.request.method")} {host}:{activity.GetTagItem("server.port")}"
            : "HTTP";

    /// <summary>This is raised when code sets the current activity, and not when a thread changes context.</summary>
    private static void OnCurrentChanged(object? sender, ActivityChangedEventArgs change)
    {
        var wanted = NearestOpen(change.Current);
        if (wanted == NearestOpen(change.Previous))
        {
            return;
        }

        var held = Span.Current?.Anchor;
        if (wanted is not null && wanted != held)
        {
            Span.Current = wanted;
        }
        else if (wanted is null && held?.Activity is { } left && !Continues(change.Current, left))
        {
            while (held?.Activity is not null)
            {
                held = held.Outer;
            }
            Span.Current = held;
        }
    }

    /// <summary>An activity that was given its parent's context, as tracers do, has no <see cref="Activity.Parent"/>.</summary>
    private static bool Continues(Activity? later, Activity earlier) =>
        later?.TraceId == earlier.TraceId && later.StartTimeUtc >= earlier.StartTimeUtc;

    private static Span? NearestOpen(Activity? activity)
    {
        for (; activity is not null; activity = activity.Parent)
        {
            if (SpanOf(activity) is { IsOpen: true } span)
            {
                return span;
            }
        }
        return null;
    }
}
