using System.ComponentModel;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Flametap;

/// <summary>Finds, starts and ends the private helper. One thread at a time may use it.</summary>
internal sealed class Helper
{
    private const string Name = "flametap-helper";
    private const string Ready = "ready ";
    private const int StartMs = 10_000;

    private readonly string? choice;
    private readonly Dictionary<string, string> variables = [];
    private readonly Action<string> log;
    private Process? process;

    public Helper(ProfilerOptions options, Action<string> log)
    {
        this.log = log;
        choice = options.Helper ?? Environment.GetEnvironmentVariable("FLAMETAP_HELPER");
        foreach (var (name, value) in options.HelperSettings)
        {
            variables["FLAMETAP_" + name.ToUpperInvariant().Replace('-', '_')] = value;
        }
        if (options.OnDemand)
        {
            variables["FLAMETAP_ON_DEMAND"] = "1";
        }
    }

    /// <summary>Returns the address at which it listens.</summary>
    /// <exception cref="IOException">It says why it is not running.</exception>
    public string Start()
    {
        var program = Find();
        var started = process = Launch(program);
        string? line;

        started.StandardInput.Close();
        using (new Timer(_ => Kill(started), null, StartMs, Timeout.Infinite))
        {
            line = started.StandardOutput.ReadLine();
        }
        started.StandardOutput.Close();
        if (line?.StartsWith(Ready, StringComparison.Ordinal) != true)
        {
            Kill(started);
            // Process does not close a stream that has been handed out.
            using var errors = started.StandardError;
            var complaint = errors.ReadToEndAsync();
            throw new IOException($"{program} did not get ready: " +
                (complaint.Wait(1000) && complaint.Result.Trim() is { Length: > 0 } text ? text : "it gave no reason"));
        }
        started.ErrorDataReceived += (_, message) =>
        {
            if (message.Data is not null)
            {
                log(message.Data);
            }
        };
        started.BeginErrorReadLine();
        return line[Ready.Length..];
    }

    /// <summary>The runtime reaps it whenever it ends.</summary>
    public void Release(bool kill)
    {
        if (kill && process is not null)
        {
            Kill(process);
            process.Dispose();
        }
        process = null;
    }

    private static void Kill(Process process)
    {
        try
        {
            process.Kill();
        }
        catch (Exception fault) when (fault is Win32Exception or InvalidOperationException)
        {
            // It has ended already.
        }
    }

    private string Find()
    {
        if (choice == "none")
        {
            throw new IOException("there is no bridge, and the helper is set to none");
        }
        if (!string.IsNullOrEmpty(choice))
        {
            return choice.Contains('/') ? Path.GetFullPath(choice)
                : OnPath(choice) ?? throw new IOException($"the helper {choice} is not on PATH");
        }
        return Packaged() ?? OnPath(Name) ?? OnPath("flametap")
            ?? throw new IOException($"there is no bridge, and no {Name} beside the application or on PATH");
    }

    /// <summary>Where a build or a publish puts a package's native files, with or without a runtime identifier.</summary>
    private static string? Packaged()
    {
        var portable = $"runtimes/linux-{RuntimeInformation.ProcessArchitecture.ToString().ToLowerInvariant()}/native";
        string[] folders =
        [
            AppContext.BaseDirectory,
            Path.Join(AppContext.BaseDirectory, portable),
            .. (AppContext.GetData("NATIVE_DLL_SEARCH_DIRECTORIES") as string)?.Split(':') ?? [],
        ];
        return In(folders, Name).FirstOrDefault();
    }

    /// <summary>Process would search the working directory first.</summary>
    private static string? OnPath(string name) =>
        In(Environment.GetEnvironmentVariable("PATH")?.Split(':') ?? [], name).FirstOrDefault(Native.MayExecute);

    private static IEnumerable<string> In(string[] folders, string name) =>
        folders.Where(Path.IsPathRooted).Select(folder => Path.Join(folder, name)).Where(File.Exists);

    private static SafeFileHandle CopyToMemory(string program)
    {
        var bytes = File.ReadAllBytes(program);
        var copy = Native.CreateMemoryFile(Name);
        RandomAccess.Write(copy, bytes, 0);
        return copy;
    }

    private Process Launch(string program)
    {
        try
        {
            // A publish on Windows, a zip file and a single-file bundle all lose the permission to execute.
            using var copy = string.IsNullOrEmpty(choice) && !Native.MayExecute(program) ? CopyToMemory(program) : null;
            var start = new ProcessStartInfo(copy is null ? program : $"/proc/self/fd/{copy.DangerousGetHandle()}")
            {
                ArgumentList = { "helper", "--pid", Environment.ProcessId.ToString(CultureInfo.InvariantCulture) },
                // With all three redirected, the runtime leaves the terminal's settings alone.
                RedirectStandardInput = true,
                RedirectStandardOutput = true,
                RedirectStandardError = true,
            };
            foreach (var (name, value) in variables)
            {
                start.Environment[name] = value;
            }
            return Process.Start(start)!;
        }
        catch (Exception fault) when (fault is Win32Exception or IOException or UnauthorizedAccessException)
        {
            throw new IOException($"cannot start {program}: {fault.Message}", fault);
        }
    }
}
