using System.Text;

namespace Flametap;

/// <summary>A profile in some format, or the reason why there is none.</summary>
public sealed class Profile
{
    internal static readonly Profile NotRunning = Failure(
        Native.IsSupported ? "the profiler has been stopped" : "profiling needs Linux on x64 or Arm64");

    /// <summary>The answer to a demand, which has no file.</summary>
    internal static readonly Profile Granted = new([], "", []);

    internal Profile(byte[] data, string contentType, IReadOnlyList<string> notes) =>
        (Data, ContentType, Notes) = (data, contentType, notes);

    /// <summary>Why there is no profile, or null if there is one.</summary>
    public string? Error { get; private init; }

    /// <summary>There is none, though nothing went wrong: that kind was not being sampled, as in a rest of the schedule.</summary>
    public bool NotProfiled { get; private init; }

    /// <summary>The file's bytes.</summary>
    public ReadOnlyMemory<byte> Data { get; }

    /// <summary>The file's media type.</summary>
    public string ContentType { get; }

    /// <summary>What a reader should know, such as that part of the time was not sampled.</summary>
    public IReadOnlyList<string> Notes { get; }

    /// <summary>The bytes of a text format as text, or the error.</summary>
    public override string ToString() => Error is null ? Encoding.UTF8.GetString(Data.Span) : $"no profile: {Error}";

    internal static Profile Failure(string error, bool notProfiled = false) =>
        new([], "", []) { Error = error, NotProfiled = notProfiled };
}

/// <summary>How a profile is asked for, as in <c>new() { Kind = "cpu", ["release"] = "1.4" }</c>.</summary>
public sealed class ProfileOptions
{
    /// <summary><c>wall</c>, which is the default, <c>cpu</c>, <c>alloc</c>, <c>contention</c> or <c>exception</c>.</summary>
    public string? Kind { get; init; }

    /// <summary>How long to wait for the answer. A negative time is no limit.</summary>
    public TimeSpan Timeout { get; init; } = TimeSpan.FromSeconds(10);

    /// <summary>The format's own parameters, such as <c>rate</c>, or Sentry's <c>event_id</c>.</summary>
    public IDictionary<string, string> Parameters { get; } = new Dictionary<string, string>();

    /// <summary>The timeout as the waits of the base library take it.</summary>
    internal TimeSpan Patience => Timeout < TimeSpan.Zero || Timeout.TotalMilliseconds > int.MaxValue
        ? System.Threading.Timeout.InfiniteTimeSpan : Timeout;

    /// <summary>One of the <see cref="Parameters"/>.</summary>
    public string this[string parameter]
    {
        get => Parameters[parameter];
        set => Parameters[parameter] = value;
    }
}
