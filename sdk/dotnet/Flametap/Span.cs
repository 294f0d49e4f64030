using System.Buffers.Binary;
using System.Diagnostics;
using System.Globalization;

namespace Flametap;

/// <summary>
/// A transaction, or a span nested in one. It is current in the code that began it and in all that
/// this awaits or starts, and its profile holds the samples taken there. Any thread may use it.
/// </summary>
public sealed class Span : IDisposable
{
    private const byte RunsNow = 1;
    private const byte SampledFlag = 2;

    private static readonly AsyncLocal<Span?> Flowing = new(change => SwitchTo(change.CurrentValue));
    private static long lastKey;

    /// <summary>What the bridge has been told that this thread runs.</summary>
    [ThreadStatic]
    private static Span? running;

    private readonly long key = Interlocked.Increment(ref lastKey);
    private readonly Span? parent;
    private readonly Span transaction;
    private readonly int depth;
    private readonly UInt128 traceId;
    private readonly ulong spanId;
    private int ended;
    private bool renamed;

    /// <summary>Begins it, and makes it current. Without a parent it is a transaction.</summary>
    internal Span(Span? parent, string? name, string? traceId, string? spanId, bool sampled, Activity? activity = null)
    {
        this.parent = parent;
        this.traceId = parent?.traceId ?? ParseId<UInt128>(traceId, 32);
        this.spanId = ParseId<ulong>(spanId, 16) is var given and not 0 ? given : (ulong)Random.Shared.NextInt64(long.MinValue, 0);
        transaction = parent?.transaction ?? this;
        depth = parent is null ? 0 : parent.depth + 1;
        IsSampled = parent?.IsSampled ?? sampled;
        Outer = Current;
        Activity = activity;
        Anchor = activity is null ? Outer?.Anchor : this;

        // The bridge ignores a span whose parent has ended.
        if (parent is { IsOpen: false })
        {
            ended = 1;
            return;
        }
        if (Profiler.Client is { } client)
        {
            Span<byte> ids = stackalloc byte[Marks.IdsSize];
            BinaryPrimitives.WriteInt64LittleEndian(ids, parent?.key ?? 0);
            BinaryPrimitives.WriteUInt128BigEndian(ids[8..], this.traceId);
            BinaryPrimitives.WriteUInt64BigEndian(ids[24..], this.spanId);
            var demands = sampled && parent is null;
            client.Marks.Add(MarkType.Begin, key, demands ? (byte)(RunsNow | SampledFlag) : RunsNow, ids, name);
            if (demands)
            {
                client.DemandSamples();
            }
        }
        running = this;
        Flowing.Value = this;
    }

    /// <summary>Its 16 hex digits, by which its profile is found.</summary>
    public string SpanId => spanId.ToString("x16", CultureInfo.InvariantCulture);

    /// <summary>The 32 hex digits of its trace, if it has one.</summary>
    public string? TraceId => traceId == 0 ? null : traceId.ToString("x32", CultureInfo.InvariantCulture);

    /// <summary>The outermost span, which may be this one.</summary>
    public Span Transaction => transaction;

    /// <summary>Whether a sampler that runs on demand runs for its transaction.</summary>
    public bool IsSampled { get; }

    internal static Span? Current
    {
        get => FirstOpen(Flowing.Value);
        set => Flowing.Value = value;
    }

    internal bool IsOpen => Volatile.Read(ref ended) == 0 && Volatile.Read(ref transaction.ended) == 0;

    /// <summary>What was current when it began, and is again when it ends.</summary>
    internal Span? Outer { get; private set; }

    internal Activity? Activity { get; }

    /// <summary>The nearest span that stands for an activity: itself, or an outer one.</summary>
    internal Span? Anchor { get; }

    /// <summary>Begins a span within this one, which names the waits in it and has a profile of its own.</summary>
    /// <param name="name">As in <c>SELECT orders</c>.</param>
    /// <param name="spanId">16 hex digits. Anything else is replaced by a random id.</param>
    public Span BeginSpan(string name, string? spanId = null) => new(this, name, null, spanId, sampled: false);

    /// <summary>Renames it, unless it has ended.</summary>
    public void SetName(string name)
    {
        renamed = true;
        SendName(name);
    }

    /// <summary>Sets a tag of its transaction, unless it has ended.</summary>
    public void SetTag(string key, string? value)
    {
        if (IsOpen)
        {
            Profiler.Client?.Marks.Add(MarkType.Tag, this.key, text: key, value: value ?? "");
        }
    }

    /// <summary>Makes it current until the result is disposed of, in code that its context does not flow to.</summary>
    public SpanScope Enter()
    {
        var scope = new SpanScope(Flowing.Value);
        Flowing.Value = this;
        return scope;
    }

    /// <summary>Ends it. Only the first call counts.</summary>
    /// <param name="status">As in <c>200</c> or <c>timeout</c>. The default is <c>ok</c>, or <c>error</c> if it failed.</param>
    /// <param name="failed">The bridge keeps the profiles of failures for longer.</param>
    public void End(string? status = null, bool failed = false)
    {
        status ??= failed ? "error" : "ok";
        if (Interlocked.Exchange(ref ended, 1) == 0)
        {
            Profiler.Client?.Marks.Add(MarkType.End, key, failed ? (byte)1 : (byte)0, text: status);
            // That is how the bridge takes an end, so the usual one needs no switch.
            if (Holds(running))
            {
                running = parent;
            }
            // Or transactions that each begin before the last has ended would form an endless chain.
            Outer = FirstOpen(Outer);
        }
        if (Holds(Flowing.Value))
        {
            Flowing.Value = Outer;
        }
    }

    /// <summary>Ends it with no status, because it cannot know whether an exception is passing.</summary>
    public void Dispose() => End("");

    /// <summary>Its profile, once it has ended. A failure is a profile with an <see cref="Profile.Error"/>.</summary>
    /// <param name="format">Any format of the bridge, as in <c>pprof</c> or <c>sentry</c>.</param>
    /// <param name="options">What the format needs, and how long to wait.</param>
    /// <param name="cancellationToken">Cancelling is the one thing that makes this throw.</param>
    public Task<Profile> GetProfileAsync(string format = "folded", ProfileOptions? options = null,
        CancellationToken cancellationToken = default)
    {
        options ??= new();
        return Profiler.Client?.Requests.AskAsync(id => Messages.Export(id, SpanId, format, options), options, cancellationToken)
            ?? Task.FromResult(Profile.NotRunning);
    }

    /// <summary>As <see cref="GetProfileAsync"/>, but blocks.</summary>
    public Profile GetProfile(string format = "folded", ProfileOptions? options = null) =>
        Profiler.Client?.Requests.Ask(SpanId, format, options ?? new()) ?? Profile.NotRunning;

    /// <summary>Renames it, unless the application has.</summary>
    internal void SuggestName(string name)
    {
        if (!renamed)
        {
            SendName(name);
        }
    }

    private static T ParseId<T>(string? text, int digits) where T : struct, System.Numerics.INumberBase<T> =>
        text?.Length == digits && T.TryParse(text, NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture, out var id)
            ? id : default;

    private static Span? FirstOpen(Span? span)
    {
        while (span is { IsOpen: false })
        {
            span = span.Outer;
        }
        return span;
    }

    /// <summary>The runtime calls this on the thread whose context has changed. It must not throw.</summary>
    private static void SwitchTo(Span? span)
    {
        span = FirstOpen(span);
        if (span != running)
        {
            running = span;
            Profiler.Client?.Marks.Add(MarkType.Switch, span?.key ?? 0);
        }
    }

    private void SendName(string name)
    {
        if (IsOpen)
        {
            Profiler.Client?.Marks.Add(MarkType.Name, key, text: name);
        }
    }

    /// <summary>Whether the other is this one, or is nested in it.</summary>
    private bool Holds(Span? other)
    {
        while (other?.depth > depth)
        {
            other = other.parent;
        }
        return other == this;
    }
}

/// <summary>Undoes <see cref="Span.Enter"/>.</summary>
public readonly struct SpanScope : IDisposable
{
    private readonly Span? previous;

    internal SpanScope(Span? previous) => this.previous = previous;

    /// <summary>Makes current what was current before.</summary>
    public void Dispose() => Span.Current = previous;
}
