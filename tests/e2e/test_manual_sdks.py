"""Runs the blocks of code in the SDKs' pages, each after stand-ins for the names that it uses."""

import os
import subprocess
import sys
import tarfile
import unittest

from bridge import flametap
from harness import BINARY, ROOT, TIMEOUT
from manual import blocks
from sdk_kit import HELPER, SANITIZED
from test_sdk_dotnet_package import BRIEF_RUN, PROJECT, Alone
from workloads import installed, recent_node, remove_jit_litter

ID = "4bf92f3577b34da6a3ce929d0e0e4736"

# In each, the work goes on until it has used 200 ms of CPU time.
PYTHON = f"""
import logging as log, time
import flametap
def work():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        pass
app, query, trace_id, event_id = print, work, "{ID}", "{ID}"
%s
print("payload", globals().get("payload"))
"""

NODE = f"""
import {{ createServer }} from "node:http";
function buildReport() {{
  for (const began = process.cpuUsage(); process.cpuUsage(began).user < 200_000; );
}}
const server = createServer((_, response) => {{
  buildReport();
  response.writeHead(500).end();
}});
let save;
const saved = new Promise((resolve) => (save = resolve));
const db = {{ query: buildReport }}, store = () => {{}}, exportOrders = buildReport;
const sql = "", tenant = "a", traceId = "{ID}", eventId = "{ID}";
%s
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
await fetch(`http://127.0.0.1:${{server.address().port}}/`);
console.log("saved", (await saved).length, "payload", String(payload));
server.close().closeAllConnections();
"""

PHP = """<?php
function query() { return []; }
function render($rows) {
    while (getrusage()['ru_utime.tv_sec'] + getrusage()['ru_utime.tv_usec'] / 1e6 < 0.3);
}
%s
"""

C = """
#include <flametap.h>
#include <stdio.h>
#include <stdlib.h>
static struct client { struct flametap_span span; } only, *client = &only;
static const char *trace_id, *tenant = "a";
static const bool was_slow = true;
static void attach(const void *data, size_t size) { printf("attached %%d\\n", data && size); }
static void on_readable(struct client *each) { printf("read %%d\\n", each == client); }
int main(void) { %s }
"""

LISP = f"""
(load "{ROOT}/sdk/lisp/flametap.lisp")
(defvar id "{ID}")
(defun query () nil)
(defun build-report ()
  (loop with end = (+ (get-internal-run-time) (/ internal-time-units-per-second 5))
        while (< (get-internal-run-time) end)))
(format t "octets ~d" (length (progn %s)))
"""

DOTNET = f"""
using System;
using System.Diagnostics;
using System.Threading.Tasks;
using Flametap;
using Microsoft.AspNetCore.Builder;
var (file, id, watch, app) = ("", "{ID}", Stopwatch.StartNew(), WebApplication.Create());
static void Import(string file) {{
    var end = Process.GetCurrentProcess().TotalProcessorTime + TimeSpan.FromSeconds(0.2);
    while (Process.GetCurrentProcess().TotalProcessorTime < end) {{ }}
}}
static Task DownloadAsync() {{ Import(""); return Task.CompletedTask; }}
static void Save(object profile) {{ }}
static void Attach(object data) => Console.WriteLine("attached");
%s
"""


@unittest.skipIf(SANITIZED, "other tests run the same C")
class SnippetTest(Alone):
    def setUp(self):
        super().setUp()
        self.place = self.folder()

    def write(self, name, text):
        (self.place / name).write_text(text)
        return name

    def output(self, *command, **env):
        outcome = flametap(
            program=["sh", "-c", 'echo $$; exec "$@"', "sh", *command], cwd=self.place,
            env={"FLAMETAP_HELPER": str(HELPER), "FLAMETAP_RATE": "1000", **env})
        remove_jit_litter(int(outcome.stdout.split()[0]))
        return outcome.expect(0).stdout

    def unpack_library(self):
        package, = BINARY.parent.glob("packages/libflametap-*.tar.gz")
        with tarfile.open(package) as archive:
            archive.extractall(self.place)
        prefix, = self.place.glob("libflametap-*")
        return prefix

    def test_python(self):
        program = PYTHON % "".join(blocks("sdk/python/README.md", "python"))
        self.assertRegex(self.output(sys.executable, "-c", program,
                                     PYTHONPATH=str(ROOT / "sdk/python")),
                         rf"(?s)FUNCTION.*\npayload .*{ID}")

    def test_node(self):
        (self.place / "node_modules").mkdir()
        (self.place / "node_modules/flametap").symlink_to(ROOT / "sdk/node")
        program = self.write("page.mjs", NODE % "".join(blocks("sdk/node/README.md", "js")))
        self.assertRegex(self.output(recent_node(), program),
                         rf"(?s)buildReport.*\nsaved [1-9]\d* payload .*{ID}")

    def test_php(self):
        program = self.write("page.php", PHP % "".join(blocks("sdk/php/README.md", "php")))
        self.assertIn("render", self.output(
            installed("php"), f"-dauto_prepend_file={ROOT}/sdk/php/prepend.php", program))

    def test_c(self):
        prefix = self.unpack_library()
        code = "".join(blocks("sdk/c/README.md", "c")).replace("...\n", "")
        self.output("cc", "-Wall", "-Werror", f"-I{prefix}/include", self.write("page.c", C % code),
                    prefix / "lib/libflametap.a", "-pthread")
        self.assertRegex(self.output("./a.out"), "attached 1\nread 1\n")

    def test_lisp(self):
        program = self.write("page.lisp", LISP % "".join(blocks("sdk/lisp/README.md", "lisp")))
        self.assertRegex(self.output(installed("sbcl"), "--script", program,
                                     LD_LIBRARY_PATH=str(self.unpack_library() / "lib")),
                         r"octets [1-9]")

    def test_dotnet(self):
        self.write("App.csproj", PROJECT.replace("Microsoft.NET.Sdk", "Microsoft.NET.Sdk.Web"))
        self.write("Program.cs", DOTNET % "".join(
            "{\n%s}\n" % block.replace("using Flametap;", "")
            for block in blocks("sdk/dotnet/README.md", "csharp")))
        done = subprocess.run(
            ["dotnet", "build", "--source", BINARY.parent / "packages", "--output", "out",
             "--disable-build-servers"], cwd=self.place, capture_output=True, text=True,
            env={**os.environ, **BRIEF_RUN, "NUGET_PACKAGES": str(self.folder())},
            timeout=10 * TIMEOUT)
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertRegex(self.output("dotnet", "out/App.dll"), r"(?s)Import.*\nattached\n")
