"""`make install`, and what it installs, in the hands of its real readers."""

import os
import pty
import re
import select
import subprocess
import tempfile
import unittest
from pathlib import Path

from bridge import Running, flametap
from case import Case
from harness import BINARY, ROOT, TIMEOUT, wait_for
from sdk_kit import SANITIZED
from test_docs import dead_links

# What is typed, and the word that it then ends in.
COMPLETIONS = (("flametap conv", "convert"),
               ("flametap serve --health-l", "--health-listen"),
               ("flametap record --sampler ev", "eventpipe"),
               ("flametap record --schedule-delay r", "random"),
               ("flametap convert x --format spee", "speedscope"),
               ("flametap convert x --kind exc", "exception"),
               ("flametap serve --config sav", "saved.txt"),
               ("flametap record --rate 5 -- setsi", "setsid"),
               ("flametap convert -- s", "saved.txt"),
               ("flametap view sav", "saved.txt"))


def make(goal, stage):
    subprocess.run(["make", "--silent", "-C", ROOT, goal, f"BUILD={BINARY.parent}",
                    f"--old-file={BINARY}", f"DESTDIR={stage}", "PREFIX=/opt/tap"], check=True,
                   env={**os.environ, "MAKEFLAGS": ""})


def files(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


@unittest.skipIf(SANITIZED, "it is the plain build that is installed")
class InstallTest(Case):
    @classmethod
    def setUpClass(cls):
        stage = Path(cls.enterClassContext(tempfile.TemporaryDirectory(suffix=" a")))
        make("install", stage)
        cls.prefix = stage / "opt/tap"
        cls.program = [cls.prefix / "bin/flametap"]

    def test_the_demo_runs_outside_the_checkout(self):
        with Running("demo", "--listen", "127.0.0.1:0", program=self.program,
                     cwd=self.folder()) as demo:
            demo.wait_for_output(r"\d+%.*\w")
            demo.stop().expect(0)

    def test_the_units_command_accepts_the_installed_settings(self):
        unit = (self.prefix / "lib/systemd/system/flametap.service").read_text()
        program, *words = (word.replace("/opt/tap", str(self.prefix))
                           for word in re.search("^ExecStartPre=(.*)", unit, re.M)[1].split())
        flametap(*words, program=[program]).expect(0)

    def test_the_man_page_has_no_warning_and_says_what_help_says(self):
        done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n",
                               self.prefix / "share/man/man1/flametap.1"],
                              capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        page = " ".join(done.stdout.split())
        commands = re.findall(r"^  (\w+) ", flametap("--help").stdout, re.M)
        self.assertIn("serve", commands)
        for command in commands:
            options = re.findall(r"^  --.*", flametap(command, "--help").stdout, re.M)
            self.assertIn(" ".join(" ".join(options).split()), page, command)

    def assertCompletes(self, shell, *arguments, prelude):
        """Types each line and a tab at a terminal, and has the shell print what that made."""
        folder = self.folder()
        (folder / "saved.txt").touch()
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.enterContext(subprocess.Popen(
            ["setsid", "--ctty", shell, *arguments], stdin=theirs, stdout=theirs, stderr=theirs,
            cwd=folder, env={"PATH": os.defpath, "HOME": "/nonexistent", "TERM": "dumb"}))
        self.addCleanup(process.kill)
        os.close(theirs)
        shown = bytearray()

        def expect(pattern):
            def found():
                while select.select([ours], [], [], 0)[0]:
                    shown.extend(os.read(ours, 65536))
                return re.search(pattern, shown.decode(errors="replace"), re.S)
            return wait_for(found, f"{shell} to show {pattern}")
        os.write(ours, b'PS1="ready$((0)) "; flametap() { echo "<${@: -1}>"; }; '
                 + prelude.encode() + b"\n")
        expect("ready0 ")
        for typed, word in COMPLETIONS:
            shown.clear()
            os.write(ours, f"{typed}\t\n".encode())
            self.assertEqual(expect(r"<(\S*?)=?>.*ready0 ")[1], word)

    def test_bash_completes(self):
        self.assertCompletes("bash", "--norc", prelude=(
            f"source '{self.prefix}/share/bash-completion/completions/flametap'"))

    def test_zsh_completes(self):
        self.assertCompletes("zsh", "-f", prelude=(
            f"fpath+='{self.prefix}/share/zsh/site-functions'; autoload compinit; compinit -u -D"))

    def test_the_manual_has_all_that_it_links_to(self):
        self.assertEqual(list(dead_links(self.prefix / "share/doc/flametap")), [])

    def test_fish_completes(self):
        folder = self.folder()
        (folder / "saved.txt").touch()
        for typed, word in COMPLETIONS:
            offered = subprocess.check_output(
                ["fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                 self.prefix / "share/fish/vendor_completions.d/flametap.fish", typed],
                cwd=folder, env={"PATH": os.defpath, "HOME": folder}, text=True, timeout=TIMEOUT)
            self.assertEqual(offered.split()[0], word)

    def test_uninstall_leaves_only_settings_that_were_changed(self):
        stage = self.folder()
        settings = stage / "opt/tap/etc/flametap.conf"
        make("install", stage)
        make("uninstall", stage)
        self.assertEqual(files(stage), [])
        settings.write_text("rate = 10\n")
        make("install", stage)
        make("uninstall", stage)
        self.assertEqual((files(stage), settings.read_text()), ([settings], "rate = 10\n"))

    def test_the_package_has_the_programs_version(self):
        version = flametap("--version").stdout.split()[1]
        self.assertEqual((ROOT / "packaging/debian/changelog").read_text().split()[1],
                         f"({version})")
