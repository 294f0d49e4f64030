using System.Diagnostics;

namespace Flametap;

/// <summary>
/// Marks transactions for a Flametap bridge, and gets their profiles. Only asking for a profile
/// waits for the bridge. Off Linux nothing is sent, and there are no profiles.
/// </summary>
public static class Profiler
{
    private static readonly object Gate = new();
    private static volatile Client? client;
    private static volatile bool started;
    private static Activities? activities;

    static Profiler() => AppDomain.CurrentDomain.ProcessExit += (_, _) => Stop();

    /// <summary>The innermost open span of the calling code.</summary>
    public static Span? Current => Span.Current;

    /// <summary>The id that this process's Sentry chunks carry, while a bridge is connected.</summary>
    public static string? ProfilerId => client?.Welcome?.ProfilerId;

    internal static Client? Client => client;

    /// <summary>
    /// Finds a bridge or starts the helper, in the background. The first transaction does so too,
    /// with no options. Calling it again starts afresh.
    /// </summary>
    public static void Start(ProfilerOptions? options = null)
    {
        lock (Gate)
        {
            Disconnect();
            if (Native.IsSupported)
            {
                options ??= new();
                client = new Client(options);
                activities = new Activities(options);
            }
            started = true;
        }
    }

    /// <summary>
    /// Sends the last marks, for at most half a second, and disconnects until <see cref="Start"/>.
    /// The end of the program does so too.
    /// </summary>
    public static void Stop()
    {
        lock (Gate)
        {
            started = true;
            Disconnect();
        }
    }

    /// <summary>Begins a transaction, and makes it current.</summary>
    /// <param name="name">Shared by all of its kind, as in <c>GET /orders/{id}</c>.</param>
    /// <param name="traceId">32 hex digits. The default is that of <see cref="Activity.Current"/>.</param>
    /// <param name="spanId">16 hex digits. Anything else is replaced by a random id.</param>
    /// <param name="tags">More can be set until it ends.</param>
    /// <param name="sampled">Whether a sampler that runs on demand is to run for it.</param>
    public static Span Begin(string name, string? traceId = null, string? spanId = null,
        IEnumerable<KeyValuePair<string, string>>? tags = null, bool sampled = true)
    {
        EnsureStarted();
        var span = new Span(null, name, traceId ?? Activity.Current?.TraceId.ToHexString(), spanId, sampled);
        if (tags is not null)
        {
            foreach (var (key, value) in tags)
            {
                span.SetTag(key, value);
            }
        }
        return span;
    }

    /// <summary>The transaction or span that stands for this very activity, open or ended.</summary>
    public static Span? Find(Activity? activity) => Activities.SpanOf(activity);

    /// <summary>
    /// Runs the block and gives its profile. It first waits for a bridge that is on its way. The block
    /// runs whether there is one or not, and its exception passes through.
    /// </summary>
    public static Profile Run(string name, Action block, string format = "folded", ProfileOptions? options = null)
    {
        ArgumentNullException.ThrowIfNull(block);
        options ??= new();
        Connecting().Wait(options.Patience);

        var span = BeginBlock(name);
        var failed = true;
        try
        {
            block();
            failed = false;
        }
        finally
        {
            span.End(failed: failed);
        }
        return span.GetProfile(format, options);
    }

    /// <summary>As <see cref="Run"/>, for a block that awaits.</summary>
    public static async Task<Profile> RunAsync(string name, Func<Task> block, string format = "folded",
        ProfileOptions? options = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(block);
        options ??= new();
        // The block belongs on the caller's synchronization context.
        await Connecting().WaitAsync(options.Patience, cancellationToken)
            .ConfigureAwait(ConfigureAwaitOptions.ContinueOnCapturedContext | ConfigureAwaitOptions.SuppressThrowing);
        cancellationToken.ThrowIfCancellationRequested();

        var span = BeginBlock(name);
        var failed = true;
        try
        {
            await block().ConfigureAwait(false);
            failed = false;
        }
        finally
        {
            span.End(failed: failed);
        }
        return await span.GetProfileAsync(format, options, cancellationToken).ConfigureAwait(false);
    }

    /// <summary>Has the bridge sample this process now, whatever its schedule says. Gives null, or why it will not.</summary>
    /// <param name="kind">As in <c>alloc</c>, or <c>wall+exception</c>.</param>
    /// <param name="duration">At most ten minutes. The schedule resumes after it.</param>
    /// <param name="cancellationToken">Cancelling is the one thing that makes this throw.</param>
    public static async Task<string?> DemandAsync(string kind, TimeSpan duration, CancellationToken cancellationToken = default)
    {
        EnsureStarted();
        var answer = client is { } connected
            ? await connected.Requests.AskAsync(id => Messages.Demand(id, kind, duration), new(), cancellationToken).ConfigureAwait(false)
            : Profile.NotRunning;
        return answer.Error;
    }

    internal static void EnsureStarted()
    {
        if (started)
        {
            return;
        }
        lock (Gate)
        {
            if (!started)
            {
                Start();
            }
        }
    }

    private static void Disconnect()
    {
        var stopping = client;
        client = null;
        activities?.Dispose();
        activities = null;
        stopping?.Stop();
    }

    private static Task Connecting()
    {
        EnsureStarted();
        return client?.Attempt ?? Task.CompletedTask;
    }

    /// <summary>
    /// Nested, so that the transaction around it keeps these samples too. But only a transaction can
    /// start a sampler that runs on demand.
    /// </summary>
    private static Span BeginBlock(string name) =>
        Current is { } outer && (outer.IsSampled || client?.Welcome is not { OnDemand: true }) ? outer.BeginSpan(name) : Begin(name);
}
