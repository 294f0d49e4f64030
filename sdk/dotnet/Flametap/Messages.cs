using System.Buffers;
using System.Buffers.Binary;
using System.Text;
using System.Text.Json;

namespace Flametap;

internal sealed record Welcome(string? ProfilerId, bool OnDemand, string? Hint);

/// <summary>A reply has a welcome or a profile, which may be a failure.</summary>
internal sealed record Reply(string Id, Welcome? Welcome = null, Profile? Profile = null);

/// <summary>The requests and replies of the socket, as JSON. A request includes its length.</summary>
internal static class Messages
{
    public const int MaxRequest = 4 + (64 << 10);
    public const string HelloId = "hello";

    public static byte[] Hello(string? service, IEnumerable<KeyValuePair<string, string>> labels) =>
        Request(HelloId, "hello", json =>
        {
            json.WriteString("sdk", $"dotnet/{typeof(Messages).Assembly.GetName().Version?.ToString(3)}");
            WriteIfGiven(json, "service", service);
            WriteMap(json, "labels", labels);
        });

    public static byte[] Export(string id, string spanId, string? format, ProfileOptions options) =>
        Request(id, "export", json =>
        {
            json.WriteStartObject("query");
            json.WriteString("span_id", spanId);
            WriteIfGiven(json, "kind", options.Kind);
            json.WriteEndObject();
            WriteIfGiven(json, "format", format);
            WriteMap(json, "options", options.Parameters);
        });

    public static byte[] Demand(string id, string kind, TimeSpan duration) =>
        Request(id, "demand", json =>
        {
            WriteIfGiven(json, "kind", kind);
            json.WriteString("duration", FormattableString.Invariant($"{duration.Ticks / TimeSpan.TicksPerMillisecond}ms"));
        });

    public static byte[] Cancel(string id) => Request(id, "cancel", _ => { });

    /// <exception cref="InvalidDataException">It is no reply.</exception>
    public static Reply Parse(byte[] message)
    {
        try
        {
            using var document = JsonDocument.Parse(message);
            var reply = document.RootElement;
            var id = Text(reply, "id") ?? "";

            if (Member(reply, "error") is { } error)
            {
                return new(id, Profile: Profile.Failure(Text(error, "message") ?? "the bridge refused",
                    Text(error, "code") == "not_profiled"));
            }
            if (Member(reply, "welcome") is { } welcome)
            {
                return new(id, new Welcome(Text(welcome, "profiler_id"), Member(welcome, "on_demand")?.GetBoolean() ?? false,
                    Text(welcome, "hint")));
            }
            if (Member(reply, "file") is { } file)
            {
                string[] notes = [.. Member(file, "notes")?.EnumerateArray().Select(note => note.GetString() ?? "") ?? []];
                return new(id, Profile: new Profile(Member(file, "data")?.GetBytesFromBase64() ?? [],
                    Text(file, "content_type") ?? "", notes));
            }
            return Member(reply, "targets") is { ValueKind: JsonValueKind.Array } targets && targets.GetArrayLength() > 0
                ? new(id, Profile: Profile.Granted) : new(id);
        }
        catch (Exception fault) when (fault is JsonException or InvalidOperationException or FormatException)
        {
            throw new InvalidDataException($"the bridge sent a malformed reply: {fault.Message}", fault);
        }
    }

    private static JsonElement? Member(JsonElement element, string name) =>
        element.TryGetProperty(name, out var member) && member.ValueKind != JsonValueKind.Null ? member : null;

    private static string? Text(JsonElement element, string name) =>
        Member(element, name)?.GetString() is { Length: > 0 } text ? text : null;

    private static byte[] Request(string id, string action, Action<Utf8JsonWriter> writeFields)
    {
        var body = new ArrayBufferWriter<byte>();
        using (var json = new Utf8JsonWriter(body))
        {
            json.WriteStartObject();
            json.WriteString("id", id);
            json.WriteStartObject(action);
            writeFields(json);
            json.WriteEndObject();
            json.WriteEndObject();
        }
        byte[] message = [0, 0, 0, 0, .. body.WrittenSpan];
        BinaryPrimitives.WriteInt32LittleEndian(message, body.WrittenCount);
        return message;
    }

    private static void WriteIfGiven(Utf8JsonWriter json, string name, string? value)
    {
        if (value is not null)
        {
            json.WriteString(Clean(name), Clean(value));
        }
    }

    private static void WriteMap(Utf8JsonWriter json, string name, IEnumerable<KeyValuePair<string, string>> map)
    {
        json.WriteStartObject(name);
        foreach (var (key, value) in map)
        {
            WriteIfGiven(json, key, value);
        }
        json.WriteEndObject();
    }

    /// <summary>The bridge takes neither a NUL nor half of a surrogate pair. A text that is cut is too long anyway.</summary>
    private static byte[] Clean(string text) =>
        Encoding.UTF8.GetBytes(text[..Math.Min(text.Length, MaxRequest)].Replace('\0', '?'));
}
