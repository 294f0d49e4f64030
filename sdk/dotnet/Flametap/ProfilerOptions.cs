using System.Diagnostics;

namespace Flametap;

/// <summary>For <see cref="Profiler.Start"/>. All are optional.</summary>
public sealed class ProfilerOptions
{
    /// <summary>The service's name. The bridge's default is <c>OTEL_SERVICE_NAME</c>, or else the program's.</summary>
    public string? Service { get; init; }

    /// <summary>Labels of the whole process, which are queried like tags.</summary>
    public IDictionary<string, string> Labels { get; } = new Dictionary<string, string>();

    /// <summary>
    /// The names of the sources whose activities become transactions, or spans if they begin inside
    /// one. A <c>*</c> at the end of a name stands for any rest.
    /// </summary>
    public ICollection<string> ActivitySources { get; } = [];

    /// <summary>Which activities begin a sampled transaction. By default, those that a tracer records.</summary>
    public Func<Activity, bool>? IsSampled { get; init; }

    /// <summary>The socket of a shared bridge. The default is <c>FLAMETAP_SOCKET</c>.</summary>
    public string? Socket { get; init; }

    /// <summary>The program to start if there is no bridge, or <c>none</c>. The default is <c>FLAMETAP_HELPER</c>.</summary>
    public string? Helper { get; init; }

    /// <summary>Has the helper run the runtime's own sampler only while a sampled transaction is open.</summary>
    public bool OnDemand { get; init; }

    /// <summary>The helper's other settings by their names on the command line, as in <c>["rate"] = "1000"</c>.</summary>
    public IDictionary<string, string> HelperSettings { get; } = new Dictionary<string, string>();

    /// <summary>Is told, on a background thread, why there is no bridge and what the helper says.</summary>
    public Action<string>? Log { get; init; }
}
