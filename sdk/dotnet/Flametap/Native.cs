using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Flametap;

/// <summary>What the base library does not offer of Linux.</summary>
internal static class Native
{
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
    public static SafeFileHandle CreateMemoryFile(string name)
    {
        var descriptor = MemfdCreate(Terminated(name), 1);
        return descriptor >= 0 ? new SafeFileHandle(descriptor, ownsHandle: true)
            : throw new IOException(Marshal.GetLastPInvokeErrorMessage());
    }

    private static byte[] Terminated(string text) => System.Text.Encoding.UTF8.GetBytes(text + '\0');

    [DllImport("libc", EntryPoint = "syscall")]
    private static extern nint Syscall(nint number);

    [DllImport("libc", EntryPoint = "access")]
    private static extern int Access(byte[] path, int mode);

    [DllImport("libc", EntryPoint = "memfd_create", SetLastError = true)]
    private static extern int MemfdCreate(byte[] name, uint flags);
}
