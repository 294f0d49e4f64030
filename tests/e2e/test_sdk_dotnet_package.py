"""The NuGet package in a project of its own, and the example."""

import json
import os
import re
import shutil
import stat
import subprocess
import unittest
import zipfile
from pathlib import Path

from bridge import Running, environment
from case import Case
from harness import BINARY, RUNTIMES, TIMEOUT, get, traceparent
from sdk_cases import TRACE
from sdk_dotnet import dotnet_command
from sdk_kit import SANITIZED
from stacks import Stacks

PROJECT = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <InvariantGlobalization>true</InvariantGlobalization>
    <RunAnalyzers>false</RunAnalyzers>
    <NuGetAudit>false</NuGetAudit>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="Flametap" Version="*" /></ItemGroup>
</Project>"""

# The build tools end before the code that they would compile again could pay off.
BRIEF_RUN = {"DOTNET_TieredPGO": "0", "DOTNET_TC_CallCountThreshold": "FFFF",
             "DOTNET_TC_CallCountingDelayMs": "FFFFF", "DOTNET_TC_BackgroundWorkerTimeoutMs": "0",
             "DOTNET_gcServer": "0"}

PROGRAM = """
using Flametap;

static class Program
{
    static void Main()
    {
        // As a container of dependencies does.
        typeof(Profiler).Assembly.GetTypes();
        System.Console.Write(Profiler.Run("block", Busy));
    }

    static void Busy()
    {
        var watch = System.Diagnostics.Stopwatch.StartNew();
        while (watch.ElapsedMilliseconds < 200) { }
    }
}"""


class Alone(Case):
    def setUp(self):
        if Path("/run/flametap/socket").exists():
            self.skipTest("the client would choose this machine's shared bridge")


@unittest.skipIf(SANITIZED, "the package holds the ordinary helper")
class DotnetPackageTest(Alone):
    def assertProfiles(self, folder):
        # With no PATH, only the package's own helper can be found.
        done = subprocess.run([shutil.which("dotnet"), folder / "App.dll"], capture_output=True,
                              env=environment({"PATH": "", "FLAMETAP_RATE": "1000"}), text=True,
                              timeout=TIMEOUT, check=True)
        self.assertGreater(Stacks.from_folded(done.stdout).under("Program.Busy"), 0, done)
        self.assertEqual(done.stderr, "")

    def test_a_console_program_installs_it_and_is_profiled_by_its_helper(self):
        package, = (BINARY.parent / "packages").glob("Flametap.*.nupkg")
        with zipfile.ZipFile(package) as files:
            self.assertNotRegex(files.read("Flametap.nuspec").decode(),
                                "<dependency |<frameworkReference")

        root = self.folder()
        project = root / "an app"
        project.mkdir()
        (project / "App.csproj").write_text(PROJECT)
        (project / "Program.cs").write_text(PROGRAM)
        done = subprocess.run(
            ["dotnet", "publish", "--source", package.parent, "--output", "published",
             "--disable-build-servers"], cwd=project, capture_output=True, text=True,
            env={**os.environ, **BRIEF_RUN, "NUGET_PACKAGES": str(root / "packages")},
            timeout=10 * TIMEOUT)
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertNotIn("warning", done.stdout)

        published = project / "published"
        runtime = json.loads((published / "App.runtimeconfig.json").read_text())["runtimeOptions"]
        self.assertEqual(runtime["framework"]["name"], "Microsoft.NETCore.App")
        for folder in (*project.glob("bin/Release/*"), published):
            helper, = folder.rglob("flametap-helper")
            self.assertEqual(stat.S_IMODE(helper.stat().st_mode) & 0o555, 0o555, helper)
        self.assertProfiles(published)

        with self.subTest("beside the program, and no longer executable"):
            helper.rename(published / helper.name).chmod(0o444)
            before = sorted(published.rglob("*"))
            self.assertProfiles(published)
            self.assertEqual(sorted(published.rglob("*")), before)


@unittest.skipIf(SANITIZED, "other tests run the same C")
class DotnetExampleTest(Alone):
    def test_opentelemetry_spans_get_their_profiles(self):
        example = self.enterContext(Running(
            "--urls", "http://127.0.0.1:0", "--profiles", self.folder(),
            program=dotnet_command(RUNTIMES[0], "Example"),
            env={"FLAMETAP_HELPER": str(BINARY), "FLAMETAP_RATE": "1000",
                 "FLAMETAP_VERBOSE": "1"}))
        port = int(example.wait_for_output(r"listening on: http://127\.0\.0\.1:(\d+)")[1])
        example.wait_for_tap(example.process.pid)
        response = get(port, "/primes/3000000", {"traceparent": traceparent(TRACE, True)})
        self.assertEqual(response.text, "216816")

        def profile_of(name):
            """By the span that OpenTelemetry has exported."""
            span = example.wait_for_output(
                rf"TraceId: +{TRACE}\n.*SpanId: +(\w+)\n(?:.*\n){{1,4}}?.*DisplayName: +{name}\n"
                r"(?:.*\n)*? +profile.file: (.*)\n")
            self.assertEqual(Path(span[2]).stem, span[1])
            example.wait_for_output(f"^saved {re.escape(span[2])}")
            return Stacks.from_folded(Path(span[2]).read_text())

        request, count = profile_of("GET /primes/{below}"), profile_of("count")
        self.assertGreater(request.chain("[awaiting]", "check quota"), 0, request)
        self.assertGreater(request.under("Example.Primes.Count"), 0, request)
        self.assertGreater(count.under("Example.Primes.Count"), 0, count)
        self.assertNotIn("check quota", count.frames)
