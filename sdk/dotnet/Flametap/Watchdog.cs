using System.Net.Sockets;

namespace Flametap;

/// <summary>
/// Frees the runtime from a frozen bridge. The runtime sends it names and samples on streams of its own,
/// and at exit waits for those without limit, before it raises any event. So a stream that is stuck is cut
/// while the program runs. A bridge that wakes opens new ones.
/// </summary>
/// <param name="connection">Our own connection to the bridge.</param>
/// <param name="probe">Has something sent on it, for the bridge to read.</param>
internal sealed class Watchdog(Socket connection, Action probe)
{
    public static readonly TimeSpan Interval = TimeSpan.FromSeconds(1);

    private const string SocketPrefix = "dotnet-diagnostic-";

    private bool unreadBefore;

    /// <summary>For each interval in which the bridge has sent nothing.</summary>
    public void Check()
    {
        var ours = (int)connection.Handle;
        if (Native.UnreadBytes(ours) == 0)
        {
            unreadBefore = false;
            probe();
            return;
        }
        if (unreadBefore && Native.PeerOf(ours) is { } bridge)
        {
            foreach (var descriptor in Descriptors().Where(each => Native.PeerOf(each).AsSpan().SequenceEqual(bridge)))
            {
                CutIfStuck(descriptor);
            }
        }
        unreadBefore = true;
    }

    private static IEnumerable<int> Descriptors()
    {
        try
        {
            return Directory.GetFileSystemEntries("/proc/self/fd")
                .Select(path => int.Parse(Path.GetFileName(path), System.Globalization.CultureInfo.InvariantCulture));
        }
        catch (Exception fault) when (fault is IOException or UnauthorizedAccessException)
        {
            return [];
        }
    }

    /// <summary>It works on a copy of the descriptor, because the number may be closed and used again.</summary>
    private static void CutIfStuck(int descriptor)
    {
        try
        {
            using var copy = Native.Duplicate(descriptor);
            using var stream = new Socket(new SafeSocketHandle(copy.DangerousGetHandle(), ownsHandle: false));
            if (stream.LocalEndPoint is UnixDomainSocketEndPoint name && name.ToString().Contains(SocketPrefix, StringComparison.Ordinal)
                && !stream.Poll(Interval, SelectMode.SelectWrite))
            {
                stream.Shutdown(SocketShutdown.Both);
            }
        }
        catch (Exception fault) when (fault is SocketException or ArgumentException or IOException)
        {
            // It was closed meanwhile.
        }
    }
}
