"""libflametap as a user gets it: unpacked outside the checkout, and found with pkg-config."""

import re
import shutil
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

import containers
from bridge import Running, flametap
from harness import BINARY, ROOT
from sdk_kit import SANITIZED, SdkCase
from workloads import installed, remove_jit_litter

PLUGIN_HOST = """
import _ctypes, ctypes, os, sys
for _ in range(2):
    library, span = ctypes.CDLL(sys.argv[1]), ctypes.create_string_buffer(40)
    assert library.flametap_start(None) == 0
    library.flametap_begin(span, b"plugin", None)
    library.flametap_end(span, None, False)
    print(span.raw[16:32].decode(), flush=True)
    _ctypes.dlclose(library._handle)
    assert "libflametap" not in open("/proc/self/maps").read()
if not os.fork():
    os._exit(0)
assert os.wait()[1] == 0
"""

# As a container with no image: the two programs, and /proc.
BARE_ROOT = """
mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && mount -t proc proc "$0/proc" &&
exec env -i PATH=/ "$(command -v chroot)" --userspec=65534:65534 "$0" /example
"""

CPP = """
#include <flametap.h>
int main()
{
    flametap_status status{};
    status.size = sizeof status;
    return flametap_wait(&status, 0) == 0;
}
"""


@unittest.skipIf(SANITIZED, "the package is built without the sanitizers")
class CPackageTest(SdkCase):
    @classmethod
    def setUpClass(cls):
        cls.project = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        version = flametap("--version").stdout.split()[1]
        package, = BINARY.parent.glob(f"packages/libflametap-{version}-*.tar.gz")
        with tarfile.open(package) as archive:
            archive.extractall(cls.project)
        cls.prefix = cls.project / f"libflametap-{version}"
        shutil.copy(cls.prefix / "share/doc/libflametap/example.c", cls.project)

    def output(self, *command, **env):
        return flametap(program=command, cwd=self.project, env=env).expect(0).stdout

    def build(self, *command, static=False):
        flags = self.output("pkg-config", "--define-prefix", "--cflags", "--libs", "flametap",
                            *["--static"] * static, PKG_CONFIG_PATH=f"{self.prefix}/lib/pkgconfig")
        self.output(*command, "-Wall", "-Wextra", "-Wpedantic", "-Werror", *["-static"] * static,
                    *flags.split())

    def variables_for_helper(self):
        if Path("/run/flametap/socket").exists():
            self.skipTest("the client would choose this machine's shared bridge")
        return {"FLAMETAP_HELPER": f"{self.prefix}/bin/flametap-helper",
                "LD_LIBRARY_PATH": f"{self.prefix}/lib"}

    def assertExample(self, profile, function):
        self.assertGreater(profile.under(function), 0, profile)
        self.assertGreater(profile.chain("[awaiting]", "cool down"), 3, profile)

    def test_only_the_functions_of_the_header_are_exported_and_only_libc_is_needed(self):
        declared = re.findall(r"^\w+ (flametap_\w+)\(",
                              (self.prefix / "include/flametap.h").read_text(), re.MULTILINE)
        for option, name in (("-D", "libflametap.so"), ("-g", "libflametap.a")):
            listed = self.output("nm", "--defined-only", option, self.prefix / "lib" / name)
            self.assertCountEqual(re.findall(r"^\w+ [^A] (\w+)", listed, re.MULTILINE), declared)
        needed = re.findall(r"NEEDED.*\[(lib\w+)",
                            self.output("readelf", "-d", self.prefix / "lib/libflametap.so"))
        self.assertEqual(needed, ["libc"])

    def test_the_example_finds_the_helper_on_the_path(self):
        self.build("cc", "example.c", "-o", "example")
        env = {**self.variables_for_helper(), "FLAMETAP_HELPER": "flametap-helper",
               "PATH": f"/nowhere:{self.prefix}/bin"}
        self.assertExample(flametap(program=[self.project / "example"], env=env).folded(),
                           "count_primes")

    def test_a_static_program_and_the_helper_run_unprivileged_in_an_empty_read_only_root(self):
        if not containers.allowed():
            self.skipTest("making namespaces needs root")
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.skipTest("perf_event_paranoid keeps users from sampling even their own processes")
        root = self.folder()
        root.chmod(0o755)
        (root / "proc").mkdir()
        shutil.copy(self.prefix / "bin/flametap-helper", root)
        self.build("cc", "example.c", "-o", root / "example", static=True)
        outcome = flametap(program=[*containers.NEW_PIDS, "--mount", "--net",
                                    "sh", "-c", BARE_ROOT, root])
        self.assertExample(outcome.folded(), "count_primes")

    def test_the_header_is_also_cpp(self):
        (self.project / "main.cpp").write_text(CPP)
        self.build("c++", "main.cpp", "-o", "cpp")

    def test_it_can_be_unloaded_and_loaded_again(self):
        mock = self.mock()
        ids = self.output(sys.executable, "-c", PLUGIN_HOST, self.prefix / "lib/libflametap.so",
                          FLAMETAP_SOCKET=mock.address).split()
        self.assertEqual([self.ended(mock, each).name for each in ids], ["plugin"] * 2)

    def test_sbcl_calls_it(self):
        with Running("--script", ROOT / "sdk/lisp/example.lisp", program=[installed("sbcl")],
                     env=self.variables_for_helper()) as sbcl:
            self.addCleanup(remove_jit_litter, sbcl.process.pid)
            self.assertExample(sbcl.wait().folded(), "FIBONACCI")
