using System.Globalization;
using System.Runtime.CompilerServices;

namespace Shop;

/// <summary>A request that calls another service, throws for no good reason, and now and then fails.</summary>
internal static class Checkout
{
    private const int OrdersPerFailure = 4;
    private static readonly HttpClient Carrier = new(new SocketsHttpHandler { UseProxy = false });
    private static readonly string[] Coupons = ["SPRING", "10", "FREE-TEA", "WELCOME"];
    private static int orders;

    public static async Task<IResult> PlaceOrderAsync(HttpRequest request)
    {
        var price = ApplyDiscounts() - Coupons.Sum(ReadCoupon);
        var shipping = await Carrier.GetFromJsonAsync<int>(
            $"http://127.0.0.1:{request.HttpContext.Connection.LocalPort}/shipping/quote");
        try
        {
            ChargeCard();
        }
        catch (TimeoutException fault)
        {
            return Results.Problem(fault.Message);
        }
        return Results.Ok(new { total = price + shipping, receipt = SignReceipt() });
    }

    public static async Task<int> QuoteShippingAsync()
    {
        await Database.QueryAsync();
        return PlanDeliveryRoute();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int ReadCoupon(string code)
    {
        try
        {
            return int.Parse(code, CultureInfo.InvariantCulture);
        }
        catch (FormatException)
        {
            return 0;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void ChargeCard()
    {
        if (Interlocked.Increment(ref orders) % OrdersPerFailure == 0)
        {
            throw new TimeoutException("The payment provider is unavailable.");
        }
    }

    [MethodImpl(Cpu.Hot)]
    private static int ApplyDiscounts() => Cpu.Use(25);

    [MethodImpl(Cpu.Hot)]
    private static int SignReceipt() => Cpu.Use(15);

    [MethodImpl(Cpu.Hot)]
    private static int PlanDeliveryRoute() => Cpu.Use(25);
}
