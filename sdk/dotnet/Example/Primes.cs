namespace Example;

/// <summary>Something to find in a profile.</summary>
internal static class Primes
{
    public static int Count(int below)
    {
        var count = 0;
        for (var number = 2; number < below; number++)
        {
            var divisor = 2;
            while (divisor <= number / divisor && number % divisor != 0)
            {
                divisor++;
            }
            count += divisor > number / divisor ? 1 : 0;
        }
        return count;
    }
}
