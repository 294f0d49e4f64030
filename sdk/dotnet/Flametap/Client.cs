using System.Buffers.Binary;
using System.Diagnostics;
using System.Diagnostics.CodeAnalysis;
using System.Net.Sockets;

namespace Flametap;

/// <summary>
/// Keeps a connection to a bridge. One thread connects and reads, and another sends. Both are its
/// own, so they may block, and they go on when the thread pool is starved.
/// </summary>
[SuppressMessage("Design", "CA1001", Justification = "Marks may still set the events after Stop.")]
internal sealed class Client
{
    private const string SharedSocket = "/run/flametap/socket";
    private const int MaxReply = 256 << 20;
    private const int BatchMs = 20;
    private const int FirstDelayMs = 100;
    private const int LongestDelayMs = 5000;
    private const int HealthyMs = 10_000;
    private const int StopMs = 500;

    /// <summary>A sampler that runs on demand stays on for longer than this and a batch together.</summary>
    private const int DemandMs = 50;

    private readonly string? address;
    private readonly string? service;
    private readonly KeyValuePair<string, string>[] labels;
    private readonly Helper helper;
    private readonly Action<string>? log;
    private readonly AutoResetEvent signal = new(false);
    private readonly ManualResetEventSlim stopping = new();
    private readonly ManualResetEventSlim flushed = new();

    private volatile TaskCompletionSource attempt = NewAttempt();
    private volatile Welcome? welcome;
    private volatile Socket? connection;
    private volatile bool due;
    private long lastDemand;

    public Client(ProfilerOptions options)
    {
        address = options.Socket ?? Environment.GetEnvironmentVariable("FLAMETAP_SOCKET");
        service = options.Service;
        labels = [.. options.Labels];
        log = options.Log;
        helper = new Helper(options, Log);
        Marks = new Marks(Wake);
        Requests = new Requests(() => Wake(now: true));
        try
        {
            StartThread("flametap-read", KeepConnected);
        }
        catch (OutOfMemoryException)
        {
            Disconnect("the profiler cannot start a thread");
        }
    }

    public Marks Marks { get; }

    public Requests Requests { get; }

    public Welcome? Welcome => welcome;

    /// <summary>Completes when the latest try to connect has been welcomed, or has failed.</summary>
    public Task Attempt => attempt.Task;

    /// <summary>A sampled transaction has begun.</summary>
    public void DemandSamples()
    {
        if (welcome is { OnDemand: true } && Environment.TickCount64 - lastDemand > DemandMs)
        {
            lastDemand = Environment.TickCount64;
            Wake(now: true);
        }
    }

    public void Stop()
    {
        stopping.Set();
        Wake(now: true);
        // A helper that is still starting is not worth the wait.
        if (connection is not null || !string.IsNullOrEmpty(address))
        {
            flushed.Wait(StopMs);
        }
        HangUp(connection);
        Requests.Close("the profiler has been stopped");
    }

    private static TaskCompletionSource NewAttempt() => new(TaskCreationOptions.RunContinuationsAsynchronously);

    /// <summary>It does not inherit the caller's context, and so no transaction.</summary>
    private static Thread StartThread(string name, ThreadStart run)
    {
        var thread = new Thread(run) { Name = name, IsBackground = true };
        thread.UnsafeStart();
        return thread;
    }

    private static Socket Connect(string address)
    {
        // Socket would report a missing file as an address that cannot be assigned.
        if (!address.StartsWith('@') && !Path.Exists(address))
        {
            throw new IOException($"there is no bridge at {address}");
        }

        var socket = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
        try
        {
            socket.Connect(new UnixDomainSocketEndPoint(address.StartsWith('@') ? '\0' + address[1..] : address));
            return socket;
        }
        catch (Exception fault) when (fault is SocketException or ArgumentException)
        {
            socket.Dispose();
            throw new IOException($"cannot connect to {address}: {fault.Message}", fault);
        }
    }

    /// <summary>Makes both threads return from the socket.</summary>
    private static void HangUp(Socket? socket)
    {
        try
        {
            socket?.Shutdown(SocketShutdown.Both);
        }
        catch (Exception fault) when (fault is SocketException or ObjectDisposedException)
        {
            // It has ended already.
        }
    }

    private void Wake(bool now)
    {
        if (now)
        {
            due = true;
        }
        signal.Set();
    }

    private void Log(string message)
    {
        try
        {
            log?.Invoke(message);
        }
        catch (Exception)
        {
            // On a thread of ours, it would end the application.
        }
    }

    private void KeepConnected()
    {
        string? lastReason = null;
        for (var delay = FirstDelayMs; ; delay = Math.Min(2 * delay, LongestDelayMs))
        {
            long? connected = null;
            var reason = "the bridge hung up";
            try
            {
                using var socket = FindBridge();
                connected = Environment.TickCount64;
                Converse(socket);
            }
            catch (Exception fault)
            {
                reason = fault is EndOfStreamException ? reason : fault.Message;
            }
            Disconnect(reason);
            // A helper that is left alone finishes its work, and ends by itself.
            helper.Release(kill: !stopping.IsSet);
            if (!stopping.IsSet && (reason != lastReason || connected is not null))
            {
                Log(lastReason = reason);
            }

            delay = Environment.TickCount64 - connected >= HealthyMs ? FirstDelayMs : delay;
            if (stopping.Wait(delay))
            {
                flushed.Set();
                return;
            }
            attempt = NewAttempt();
            Marks.Open();
            Requests.Open();
        }
    }

    private void Disconnect(string reason)
    {
        welcome = null;
        Marks.Close();
        Requests.Close(reason);
        attempt.TrySetResult();
    }

    private Socket FindBridge()
    {
        if (!string.IsNullOrEmpty(address))
        {
            return Connect(address);
        }
        try
        {
            if (Path.Exists(SharedSocket))
            {
                return Connect(SharedSocket);
            }
        }
        catch (IOException fault)
        {
            Log(fault.Message);
        }
        return Connect(helper.Start());
    }

    private void Converse(Socket socket)
    {
        using var stream = new NetworkStream(socket);
        var hello = Messages.Hello(service, labels);
        if (hello.Length > Messages.MaxRequest)
        {
            throw new InvalidDataException("the labels are longer than the 64 KiB that a request may be");
        }
        stream.Write(hello);

        Thread? sender = null;
        try
        {
            connection = socket;
            Wake(now: true);
            sender = StartThread("flametap-send", () => KeepSending(socket, stream));
            KeepReading(socket);
        }
        finally
        {
            connection = null;
            HangUp(socket);
            Wake(now: true);
            sender?.Join();
        }
    }

    private static void Fill(byte[] buffer, Socket socket, Watchdog watchdog)
    {
        for (var filled = 0; filled < buffer.Length;)
        {
            while (!socket.Poll(Watchdog.Interval, SelectMode.SelectRead))
            {
                watchdog.Check();
            }
            filled += socket.Receive(buffer.AsSpan(filled)) is > 0 and var size ? size : throw new EndOfStreamException();
        }
    }

    private void KeepReading(Socket socket)
    {
        var watchdog = new Watchdog(socket, () => Wake(now: true));
        for (var head = new byte[4]; ;)
        {
            Fill(head, socket, watchdog);
            var size = BinaryPrimitives.ReadUInt32LittleEndian(head);
            var message = size <= MaxReply ? new byte[size] : throw new InvalidDataException($"the bridge sent a reply of {size} bytes");
            Fill(message, socket, watchdog);

            var reply = Messages.Parse(message);
            if (reply.Welcome is not null)
            {
                welcome = reply.Welcome;
                attempt.TrySetResult();
                if (reply.Welcome.Hint is { } hint)
                {
                    Log(hint);
                }
            }
            else if (reply is { Id: "" or Messages.HelloId, Profile.Error: { } error })
            {
                throw new IOException($"the bridge refused: {error}");
            }
            else if (reply.Profile is not null)
            {
                Requests.Answer(reply.Id, reply.Profile);
            }
        }
    }

    private void KeepSending(Socket socket, Stream stream)
    {
        try
        {
            for (var last = false; !last;)
            {
                AwaitBatch();
                last = stopping.IsSet || connection is null;
                // Taken first, so that each follows the marks that were made before it.
                var requests = Requests.TakeUnsent();
                stream.Write(Marks.Take());
                Marks.Release();
                requests.ForEach(request => stream.Write(request));
            }
        }
        catch (Exception)
        {
            // The reader reports the end of the connection.
        }
        HangUp(socket);
        if (stopping.IsSet)
        {
            flushed.Set();
        }
    }

    /// <summary>In an idle application, only the watchdog wakes this thread.</summary>
    private void AwaitBatch()
    {
        while (!due && Marks.IsEmpty)
        {
            signal.WaitOne();
        }
        for (var began = Stopwatch.GetTimestamp(); !due;)
        {
            var left = BatchMs - (int)Stopwatch.GetElapsedTime(began).TotalMilliseconds;
            if (left <= 0 || !signal.WaitOne(left))
            {
                break;
            }
        }
        due = false;
        // What was asked for before this is seen, and what is asked for after it is due again.
        Interlocked.MemoryBarrier();
    }
}
