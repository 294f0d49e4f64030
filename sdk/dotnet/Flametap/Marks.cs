using System.Buffers.Binary;
using System.Diagnostics;
using System.Text.Unicode;

namespace Flametap;

internal enum MarkType : byte
{
    Begin = 1,
    End,
    Switch,
    Name,
    Tag,
    Lost,
}

/// <summary>
/// The marks that wait to be sent. Any thread adds to them, and never waits for the bridge.
/// The sender takes them all at once, as a batch, by swapping two buffers.
/// </summary>
/// <param name="wake">Called for the first mark of a batch, and with true when the batch is due early.</param>
internal sealed class Marks(Action<bool> wake)
{
    public const int IdsSize = 8 + 16 + 8;

    private const int Limit = 1 << 20;
    private const int DueSize = 64 << 10;
    private const int BatchHead = 4 + 1 + 8;
    private const int MarkHead = 24;
    private const int MaxText = 255;
    private const int MaxMark = MarkHead + (2 * MaxText) + 1;

    private byte[] filling = new byte[4096];
    private byte[] taken = new byte[4096];
    private int size = BatchHead;
    private int takenSize;
    private long lost;
    private long lostSince;
    private int locked;
    private volatile bool open = true;

    public bool IsEmpty => Volatile.Read(ref size) == BatchHead && Volatile.Read(ref lost) == 0;

    /// <summary>A text follows <paramref name="ids"/>, and a <paramref name="value"/> follows that after a NUL.</summary>
    public void Add(MarkType type, long key, byte flags = 0, ReadOnlySpan<byte> ids = default, string? text = null,
        string? value = null)
    {
        if (!open)
        {
            return;
        }

        var thread = Native.ThreadId;
        int before, after;
        Enter();
        try
        {
            // The clock is read under the lock, so that marks are in order of time.
            var now = Stopwatch.GetTimestamp();
            if (!open)
            {
                return;
            }
            if (lost > 0 || (size + takenSize + MaxMark + MarkHead > Limit) || !TryReserve())
            {
                lostSince = lost++ == 0 ? now : lostSince;
                return;
            }

            var mark = filling.AsSpan(size);
            var length = MarkHead + ids.Length;
            ids.CopyTo(mark[MarkHead..]);
            if (value is null)
            {
                length += Encode(text, mark[length..]);
            }
            else
            {
                var keyLength = Encode(text, mark[length..]);
                mark.Slice(length, keyLength).Replace((byte)0, (byte)'?');
                length += keyLength;
                mark[length++] = 0;
                length += Encode(value, mark[length..]);
            }
            WriteHead(mark[..length], type, flags, thread, now, key);
            before = size;
            after = size += length;
        }
        finally
        {
            Exit();
        }

        if (before == BatchHead || (before < DueSize && after >= DueSize))
        {
            wake(after >= DueSize);
        }
    }

    /// <summary>All marks so far as one message, which counts against the limit until <see cref="Release"/>.</summary>
    public ReadOnlySpan<byte> Take()
    {
        Enter();
        if (lost > 0)
        {
            WriteHead(filling.AsSpan(size, MarkHead), MarkType.Lost, 0, 0, lostSince, lost);
            size += MarkHead;
            lost = 0;
        }
        var batch = filling.AsSpan(0, size);
        BinaryPrimitives.WriteInt32LittleEndian(batch, size - 4);
        batch[4] = 2;
        BinaryPrimitives.WriteInt64LittleEndian(batch[5..], Stopwatch.GetTimestamp());
        (filling, taken) = (taken, filling);
        (takenSize, size) = (size, BatchHead);
        Exit();
        return batch;
    }

    public void Release() => Volatile.Write(ref takenSize, 0);

    /// <summary>A connection is on its way.</summary>
    public void Open() => open = true;

    /// <summary>Discards all marks, from now until <see cref="Open"/>.</summary>
    public void Close()
    {
        Enter();
        (open, size, takenSize, lost) = (false, BatchHead, 0, 0);
        Exit();
    }

    /// <summary>Cuts the text between characters, and replaces half of a surrogate pair.</summary>
    private static int Encode(string? text, Span<byte> to)
    {
        if (string.IsNullOrEmpty(text))
        {
            return 0;
        }
        Utf8.FromUtf16(text, to[..MaxText], out _, out var written);
        return written;
    }

    private static void WriteHead(Span<byte> mark, MarkType type, byte flags, uint thread, long time, long key)
    {
        mark[0] = (byte)type;
        mark[1] = flags;
        BinaryPrimitives.WriteUInt16LittleEndian(mark[2..], (ushort)mark.Length);
        BinaryPrimitives.WriteUInt32LittleEndian(mark[4..], thread);
        BinaryPrimitives.WriteInt64LittleEndian(mark[8..], time);
        BinaryPrimitives.WriteInt64LittleEndian(mark[16..], key);
    }

    /// <summary>Makes room for the longest mark, and for a LOST after it.</summary>
    private bool TryReserve()
    {
        try
        {
            if (size + MaxMark + MarkHead > filling.Length)
            {
                Array.Resize(ref filling, 4 * filling.Length);
            }
            return true;
        }
        catch (OutOfMemoryException)
        {
            return false;
        }
    }

    /// <summary>
    /// Not a monitor, whose wait throws in a thread that has been interrupted. An exception in an
    /// <see cref="AsyncLocal{T}"/>'s handler ends the process.
    /// </summary>
    private void Enter()
    {
        for (var tries = 0; Volatile.Read(ref locked) != 0 || Interlocked.Exchange(ref locked, 1) != 0; tries++)
        {
            if (tries < 16)
            {
                Thread.SpinWait(4);
            }
            else
            {
                Thread.Yield();
            }
        }
    }

    private void Exit() => Volatile.Write(ref locked, 0);
}
