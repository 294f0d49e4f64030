using System.Globalization;

namespace Flametap;

/// <summary>The requests for profiles that wait to be sent or answered.</summary>
/// <param name="wake">Called when there is something to send.</param>
internal sealed class Requests(Action wake)
{
    private const int MaxWaiting = 1024;
    private const int MaxUnsentBytes = 1 << 20;

    private readonly Dictionary<string, TaskCompletionSource<Profile>> waiting = [];
    private List<byte[]> unsent = [];
    private int unsentBytes;
    private long lastId;

    /// <summary>The answer to everything while no connection is on its way.</summary>
    private Profile? refusal;

    /// <summary>It needs no thread of the pool, so it works when that is starved.</summary>
    public Profile Ask(string spanId, string format, ProfileOptions options)
    {
        var answer = Submit(id => Messages.Export(id, spanId, format, options), out var id);
        return answer.Wait(options.Patience) ? answer.Result : GiveUp(id, options);
    }

    /// <summary>Sends what <paramref name="write"/> makes of an id.</summary>
    public async Task<Profile> AskAsync(Func<string, byte[]> write, ProfileOptions options,
        CancellationToken cancellationToken)
    {
        var answer = Submit(write, out var id);
        await ((Task)answer.WaitAsync(options.Patience, cancellationToken)).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        if (answer.IsCompleted)
        {
            return await answer.ConfigureAwait(false);
        }

        var failure = GiveUp(id, options);
        cancellationToken.ThrowIfCancellationRequested();
        return failure;
    }

    public List<byte[]> TakeUnsent()
    {
        lock (waiting)
        {
            var taken = unsent;
            (unsent, unsentBytes) = ([], 0);
            return taken;
        }
    }

    /// <summary>An answer that comes too late is dropped.</summary>
    public void Answer(string id, Profile profile)
    {
        lock (waiting)
        {
            if (waiting.Remove(id, out var asker))
            {
                asker.SetResult(profile);
            }
        }
    }

    /// <summary>A connection is on its way.</summary>
    public void Open()
    {
        lock (waiting)
        {
            refusal = null;
        }
    }

    /// <summary>Fails all requests, from now until <see cref="Open"/>.</summary>
    public void Close(string reason)
    {
        lock (waiting)
        {
            refusal = Profile.Failure(reason);
            foreach (var asker in waiting.Values)
            {
                asker.SetResult(refusal);
            }
            waiting.Clear();
            (unsent, unsentBytes) = ([], 0);
        }
    }

    private Task<Profile> Submit(Func<string, byte[]> write, out string id)
    {
        id = Interlocked.Increment(ref lastId).ToString(CultureInfo.InvariantCulture);
        var message = write(id);
        if (message.Length > Messages.MaxRequest)
        {
            return Task.FromResult(Profile.Failure("the options are longer than the 64 KiB that a request may be"));
        }

        var asker = new TaskCompletionSource<Profile>(TaskCreationOptions.RunContinuationsAsynchronously);
        lock (waiting)
        {
            if (refusal is not null || waiting.Count == MaxWaiting || unsentBytes > MaxUnsentBytes)
            {
                return Task.FromResult(refusal ?? Profile.Failure("too many requests are waiting for the bridge"));
            }
            waiting.Add(id, asker);
            Enqueue(message);
        }
        return asker.Task;
    }

    private Profile GiveUp(string id, ProfileOptions options)
    {
        lock (waiting)
        {
            if (waiting.Remove(id))
            {
                Enqueue(Messages.Cancel(id));
            }
        }
        return Profile.Failure(string.Create(CultureInfo.InvariantCulture,
            $"the bridge did not answer within {options.Timeout.TotalSeconds} s; it does so once the span has ended"));
    }

    private void Enqueue(byte[] message)
    {
        unsent.Add(message);
        unsentBytes += message.Length;
        wake();
    }
}
