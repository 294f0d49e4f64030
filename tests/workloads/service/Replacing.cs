using System.Runtime.InteropServices;

namespace Workload;

/// <summary>Replaces the process with a new run of its own command line.</summary>
internal static class Replacing
{
    public static int Exec()
    {
        var words = File.ReadAllText("/proc/self/cmdline").Split('\0')[..^1];
        nint[] arguments = [.. words.Select(Marshal.StringToCoTaskMemUTF8), 0];
        return Execv(Marshal.StringToCoTaskMemUTF8(Environment.ProcessPath), arguments);
    }

    [DllImport("libc", EntryPoint = "execv")]
    [DefaultDllImportSearchPaths(DllImportSearchPath.SafeDirectories)]
    private static extern int Execv(nint path, nint[] arguments);
}
