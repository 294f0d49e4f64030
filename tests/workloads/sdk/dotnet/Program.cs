// Acts on the lines that tests/e2e/sdk_kit.py describes, and on these:
//
//   web LOGS      ok PORT          serves Web.cs, with a logger and so with activities if LOGS is 1
//   flow          ok PROBE...      see Flow.cs
//   work N MS     ok               computes in work_N
//   compile N     ok               compiles N methods, of each of which the runtime tells the bridge
//   bench WHAT    ok MICROSECONDS  see Bench.cs

using System.Globalization;
using Driver;
using Flametap;

Profiler.Start(new()
{
    Service = "kit",
    Labels = { ["zone"] = "a" },
    ActivitySources = { "Kit.*" },
    OnDemand = args.Contains("--on-demand"),
});
Console.WriteLine("ready");

var spans = new Span[16];
while (Console.ReadLine() is { } line)
{
    Console.WriteLine(Obey([.. line.Split(' ').Select(word => word == "-" ? null : Uri.UnescapeDataString(word))]));
}

string Obey(string?[] words)
{
    int Number(int at) => int.Parse(words[at]!, CultureInfo.InvariantCulture);
    Dictionary<string, string> Pairs(int from) => words[from..].Chunk(2).ToDictionary(pair => pair[0]!, pair => pair[1]!);

    switch (words[0])
    {
        case "begin":
            spans[Number(1)] = Profiler.Begin(words[2]!, words[3], words[4], Pairs(6), sampled: Number(5) == 1);
            return $"ok {spans[Number(1)].SpanId}";
        case "span":
            spans[Number(1)] = spans[Number(2)].BeginSpan(words[3]!, words[4]);
            return $"ok {spans[Number(1)].SpanId}";
        case "name":
            spans[Number(1)].SetName(words[2]!);
            return "ok";
        case "tag":
            spans[Number(1)].SetTag(words[2]!, words[3]);
            return "ok";
        case "end":
            spans[Number(1)].End(words[2], Number(3) == 1);
            return "ok";
        case "profile":
            var parameters = Pairs(4);
            var options = new ProfileOptions
            {
                Timeout = TimeSpan.FromMilliseconds(Number(3)),
                Kind = parameters.Remove("kind", out var kind) ? kind : null,
            };
            foreach (var parameter in parameters)
            {
                options.Parameters.Add(parameter);
            }
            return Tell(spans[Number(1)].GetProfileAsync(words[2]!, options).Result);
        case "id":
            return Profiler.ProfilerId is { } id ? $"ok {id}" : "none";
        case "demand":
            return Profiler.DemandAsync(words[1]!, TimeSpan.FromMilliseconds(Number(2))).Result is { } refusal
                ? $"none {Uri.EscapeDataString(refusal)}" : "ok";
        case "churn":
            KeyValuePair<string, string>[] tags = [new("a", words[2]!), new("b", words[2]!), new("c", words[2]!)];
            for (var left = Number(1); left > 0; left--)
            {
                Profiler.Begin(words[2]!, tags: tags, sampled: false).End();
            }
            return "ok";
        case "block":
            return Tell(Profiler.Run(words[1]!, () => Works.Do(0, Number(2))));
        case "overlap":
            return "ok " + string.Join(' ', Works.OverlapAsync(Number(1), Number(2), Number(3)).Result);
        case "work":
            Works.Do(Number(1), Number(2));
            return "ok";
        case "compile":
            Works.CompileMany(Number(1));
            return "ok";
        case "web":
            return $"ok {Web.Start(logs: Number(1) == 1)}";
        case "flow":
            return "ok " + string.Join(' ', new Flow().RunAsync().Result);
        case "bench":
            return FormattableString.Invariant($"ok {Bench.Measure(words[1]!)}");
        default:
            throw new InvalidDataException($"no such command: {words[0]}");
    }
}

static string Tell(Profile profile) =>
    profile.Error is { } error ? $"{(profile.NotProfiled ? "rest" : "none")} {Uri.EscapeDataString(error)}"
        : $"ok {Convert.ToHexString(profile.Data.Span)}";
