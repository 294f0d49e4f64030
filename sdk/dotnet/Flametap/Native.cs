using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Flametap;

/// <summary>What the base library does not offer of Linux.</summary>
internal static class Native
{
    private const int SocketLevel = 1;
    private const int PeerCredentials = 17;
    private const int OutputQueue = 0x5411;
    private const int DuplicateCloseOnExec = 1030;

    /// <summary>Older C libraries have no gettid(), so it is called by its number.</summary>
    private static readonly nint GetTid = RuntimeInformation.ProcessArchitecture switch
    {
        Architecture.X64 => 186,
        Architecture.Arm64 => 178,
        _ => 0,
    };

    [ThreadStatic]
    private static uint threadId;

    public static bool IsSupported => OperatingSystem.IsLinux() && GetTid != 0;

    /// <summary>The kernel's id of the calling thread.</summary>
    public static uint ThreadId => threadId != 0 ? threadId : threadId = (uint)Syscall(GetTid);

    public static bool MayExecute(string path) => Access(Terminated(path), 1) == 0;

    /// <summary>A file that is only in memory, and that a child does not inherit.</summary>
    public static SafeFileHandle CreateMemoryFile(string name) => Own(MemfdCreate(Terminated(name), 1));

    public static SafeFileHandle Duplicate(int descriptor) => Own(Fcntl(descriptor, DuplicateCloseOnExec, 0));

    /// <summary>The process, user and group at the other end, or null if it is no socket.</summary>
    public static byte[]? PeerOf(int descriptor)
    {
        var credentials = new byte[12];
        var size = credentials.Length;
        return GetOption(descriptor, SocketLevel, PeerCredentials, credentials, ref size) == 0 ? credentials : null;
    }

    /// <summary>How much of what was sent the other end has yet to read, or 0 if the kernel does not say.</summary>
    public static int UnreadBytes(int descriptor) => Ioctl(descriptor, OutputQueue, out var size) == 0 ? size : 0;

    private static SafeFileHandle Own(int descriptor) => descriptor >= 0 ? new SafeFileHandle(descriptor, ownsHandle: true)
        : throw new IOException(Marshal.GetLastPInvokeErrorMessage());

    private static byte[] Terminated(string text) => System.Text.Encoding.UTF8.GetBytes(text + '\0');

    [DllImport("libc", EntryPoint = "syscall")]
    private static extern nint Syscall(nint number);

    [DllImport("libc", EntryPoint = "getsockopt")]
    private static extern int GetOption(int descriptor, int level, int name, [Out] byte[] value, ref int size);

    [DllImport("libc", EntryPoint = "ioctl")]
    private static extern int Ioctl(int descriptor, nuint request, out int value);

    [DllImport("libc", EntryPoint = "fcntl", SetLastError = true)]
    private static extern int Fcntl(int descriptor, int command, nint argument);

    [DllImport("libc", EntryPoint = "access")]
    private static extern int Access(byte[] path, int mode);

    [DllImport("libc", EntryPoint = "memfd_create", SetLastError = true)]
    private static extern int MemfdCreate(byte[] name, uint flags);
}
