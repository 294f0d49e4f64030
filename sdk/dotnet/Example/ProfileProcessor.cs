using System.Diagnostics;
using Flametap;
using OpenTelemetry;

namespace Example;

/// <summary>Saves the profile of each slow span, and tells the span where. Add it before the exporter.</summary>
internal sealed class ProfileProcessor(string folder, TimeSpan slow) : BaseProcessor<Activity>
{
    public override void OnEnd(Activity data)
    {
        if (data.Recorded && data.Duration >= slow && Profiler.Find(data) is { } span)
        {
            var path = Path.Join(folder, $"{span.SpanId}.folded");
            data.SetTag("profile.file", path);
            // The response does not wait for the profile.
            _ = SaveAsync(span, path);
        }
    }

    private static async Task SaveAsync(Span span, string path)
    {
        var profile = await span.GetProfileAsync("folded", new() { ["rate"] = "1000" });
        if (profile.Error is null)
        {
            await File.WriteAllBytesAsync(path, profile.Data.ToArray());
        }
        Console.WriteLine(profile.Error is null ? $"saved {path}" : $"no profile of {span.SpanId}: {profile.Error}");
    }
}
