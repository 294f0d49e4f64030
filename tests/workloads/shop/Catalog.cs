using System.Runtime.CompilerServices;

namespace Shop;

/// <summary>Requests that compute and allocate, one of them now and then much more.</summary>
internal static class Catalog
{
    private const int SearchesPerIndex = 6;
    private const int IndexedWords = 200_000;
    private const int PhotoBytes = 3 << 20;
    private static int searches;
    private static Posting[] index = [];

    public static IResult Search(string q)
    {
        if (Interlocked.Increment(ref searches) % SearchesPerIndex == 0)
        {
            index = ReadPostings();
            RebuildIndex();
        }
        return Results.Ok(new { q, matches = MatchKeywords(), best = RankByRelevance() });
    }

    public static async Task<IResult> ShowProductAsync(int id)
    {
        await Database.QueryAsync();
        return Results.Ok(new { id, size = LoadPhoto().Length, thumbnail = ResizeThumbnail(), related = RecommendRelated() });
    }

    /// <summary>Many small objects that stay alive, which is what makes a collection pause for long.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Posting[] ReadPostings()
    {
        var postings = new Posting[IndexedWords];
        for (var word = 0; word < postings.Length; word++)
        {
            postings[word] = new Posting($"word-{word}", index.Length);
        }
        return postings;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static byte[] LoadPhoto() => new byte[PhotoBytes];

    [MethodImpl(Cpu.Hot)]
    private static int RebuildIndex() => Cpu.Use(400);

    [MethodImpl(Cpu.Hot)]
    private static int MatchKeywords() => Cpu.Use(20);

    [MethodImpl(Cpu.Hot)]
    private static int RankByRelevance() => Cpu.Use(45);

    [MethodImpl(Cpu.Hot)]
    private static int ResizeThumbnail() => Cpu.Use(30);

    [MethodImpl(Cpu.Hot)]
    private static int RecommendRelated() => Cpu.Use(12);
}

internal sealed record Posting(string Word, int Product);
