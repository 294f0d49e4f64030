"""What cannot be done is one line that names the cause and, after a semicolon, the cure."""

import os
import secrets
import shutil
import socket

import diagnostics
from bridge import flametap
from case import EVENTPIPE, Case
from harness import BINARY, Service

NOBODY = 65534


def record(pid, **options):
    return flametap("record", "--pid", pid, *EVENTPIPE, "--duration", "100ms", **options)


class TargetRefusalsTest(Case):
    def test_a_pid_that_no_process_has(self):
        self.assertRegex(record(2**22 + 1).complaint(), "4194305.*no such process; .*pid")

    def test_a_process_that_is_not_dotnet(self):
        self.assertRegex(record(os.getpid()).complaint(), r"not run \.NET; .*pid")

    def test_a_pattern_that_no_process_matches(self):
        pattern = secrets.token_hex(16)
        self.assertRegex(flametap("record", "--match", pattern).complaint(), f"{pattern}.*; ")

    def test_a_command_that_does_not_exist(self):
        self.assertIn("absent", flametap("record", "--", self.folder() / "absent").complaint())

    def test_diagnostics_that_are_turned_off(self):
        for name in ("DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC"):
            with self.subTest(name), Service(env={name: "0"}) as service:
                self.assertRegex(record(service.pid).complaint(), f"{name}=0; restart")

    def test_a_socket_that_we_may_not_use(self):
        folder = self.folder()
        folder.chmod(0o755)
        with Service(tmpdir=folder) as service:
            if os.geteuid() == 0:
                outcome = record(service.pid, program=[shutil.copy(BINARY, folder)], cwd=folder,
                                 user=NOBODY, group=NOBODY, extra_groups=[],
                                 env={"TMPDIR": str(folder)})
            else:
                diagnostics.socket_of(service.pid, folder).chmod(0)
                outcome = record(service.pid)
        self.assertRegex(outcome.complaint(),
                         "(?i)(denied|permission|another user).*; .*(user|root)")

    def test_a_socket_of_the_right_name_that_another_process_holds(self):
        folder = self.folder()
        with Service(tmpdir=folder) as service, socket.socket(socket.AF_UNIX) as impostor:
            path = diagnostics.socket_of(service.pid, folder)
            path.unlink()
            impostor.bind(str(path))
            impostor.listen(socket.SOMAXCONN)
            self.assertRegex(record(service.pid).complaint(), "belongs to.*; ")

            impostor.setblocking(False)
            with impostor.accept()[0] as connection:
                self.assertEqual(connection.recv(100), b"", "a command was sent to it")


class UsageTest(Case):
    def test_wrong_usage_is_status_2_and_names_the_mistake(self):
        pid = os.getpid()
        for named, arguments in (("frobnicate", ["frobnicate"]),
                                 ("--pid", ["record"]),
                                 ("--pid", ["serve"]),
                                 ("--pid", ["record", "--pid"]),
                                 ("--pid", ["record", "--pid", "seven"]),
                                 ("--colour", ["record", "--pid", pid, "--colour"]),
                                 ("--duration", ["record", "--pid", pid, "--duration", "soon"]),
                                 ("--rate", ["record", "--pid", pid, "--rate", "0"]),
                                 ("--sampler", ["record", "--pid", pid, "--sampler", "dice"]),
                                 ("--delay", ["record", "--pid", pid, "--delay", "later"]),
                                 ("--runtime", ["demo", "--runtime", "cobol"]),
                                 ("--label", ["record", "--pid", pid, "--label", "bare"]),
                                 ("--listen", ["serve", "--pid", pid, "--listen", "127.0.0.1:x"]),
                                 ("pdf", ["convert", "-", "--format", "pdf"]),
                                 ("png", ["convert", "-", "-o", "graph.png"]),
                                 ("another command", ["record", "--pid", pid, "--listen", ":0"]),
                                 ("--match", ["record", "--match", "unclosed("]),
                                 ("(?i)file", ["convert"])):
            with self.subTest(arguments):
                self.assertRegex(flametap(*arguments).complaint(2), named)

    def test_a_wrong_variable_is_named(self):
        self.assertIn("FLAMETAP_FORMAT",
                      flametap("convert", "-", env={"FLAMETAP_FORMAT": "pdf"}).complaint(2))

    def test_help_goes_to_standard_output(self):
        overview = flametap("--help").expect(0).stdout
        for command in ("serve", "record", "convert", "watch", "ps", "demo"):
            self.assertIn(f"  {command} ", overview)
            self.assertIn(f"Usage: flametap {command}",
                          flametap(command, "--help").expect(0).stdout)
