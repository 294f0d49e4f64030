"""Runs the manual's commands that use the program or ask a bridge, and sends its requests."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import inputs
from bridge import TOKEN, Bridge, Running, flametap
from case import Case, request
from certificates import Authority
from client import Client
from harness import BINARY, ROOT, Service, get, service_command, wait_for
from manual import blocks, fenced, pages
from redis_server import RedisServer, hold_port
from socket_client import PUSHING, SocketClient
from workloads import recording_perf

OURS = re.compile(r"^flametap |\| flametap |^curl |^go tool pprof |^\(umask ")
SHELL = ("bash", "-o", "pipefail", "-c")

# What those that go on until they are stopped print once they are at work.
AT_WORK = {"serve": "listening on http", "view": "listening on http", "helper": "^ready ",
           "watch --top": "FUNCTION", "watch": "/status/|/delay"}


# The other commands, and what has them.
ELSEWHERE = {r"make\b|scripts/setup |sudo make |build/fuzz/": "they are the tasks themselves",
             r"TEST_SEEDS?=": "a unit test's own options",
             r"cc |dotnet add |npm |node |FLAMETAP_SOCKET=|composer |pip ": "the packages' tests",
             r"kill -HUP ": "test_config",
             r"export ": "nothing to run",
             r"sudo dtrace |sudoedit |sudo systemctl ": "untested, as their pages say"}

# The blocks in other languages, and what runs them.
EXAMPLES = {"docs/configuration.md ini": "test_config",
            "docs/importing.md d": "untested, as its page says",
            "docs/protocol.md python": "test_stream",
            "docs/security.md nginx": "nginx.py",
            "docs/sinks.md json": "it is an answer",
            "sdk/php/README.md ini": "test_sdk_php_pool",
            **dict.fromkeys(("docs/protocol.md json", "docs/schedule.md json",
                             "docs/socket.md json"), "this"),
            **dict.fromkeys(("sdk/c/README.md c", "sdk/dotnet/README.md csharp",
                             "sdk/lisp/README.md lisp", "sdk/node/README.md js",
                             "sdk/php/README.md php", "sdk/python/README.md python"),
                            "test_manual_sdks")}


def commands():
    for page in pages():
        for block in (text for language, text in fenced(page) if language == "sh"):
            for line in block.replace("\\\n", "").splitlines():
                if line and not line.startswith("#"):
                    yield page.name, re.sub(r" +# .*", "", line).removesuffix(" &")


def messages(page):
    return [json.loads(line) for block in blocks(page, "json") for line in block.splitlines()]


class InventoryTest(Case):
    def test_no_command_or_example_is_overlooked(self):
        self.assertEqual([each for each in commands() if not OURS.search(each[1])
                          and not re.match("|".join(ELSEWHERE), each[1])], [])
        self.assertEqual({f"{page.relative_to(ROOT)} {language}" for page in pages()
                          for language, _ in fenced(page) if language not in ("", "sh")},
                         set(EXAMPLES))


class MessageTest(Case):
    def test_the_websockets_are_accepted(self):
        service = self.enterContext(Service())
        bridge = self.enterContext(Bridge("--pid", service.pid, "--requests", "--service", "shop"))
        client = self.enterContext(Client(bridge.port))
        trace_id = request(service, "/work?us=1000")
        bridge.transaction(trace_id=trace_id)
        for message in messages("docs/protocol.md") + messages("docs/schedule.md"):
            with self.subTest(message):
                client.send_raw(re.sub(r"\b[0-9a-f]{32}\b", trace_id, json.dumps(message)))
                self.assertNotIn("error", client.receive(message["id"]))

    def test_the_sockets_are_answered_as_it_shows(self):
        address = self.folder() / "socket"
        self.enterContext(Bridge("--socket", address))
        client = self.enterContext(SocketClient(address))
        hello, welcome, export, file = messages("docs/socket.md")

        def check(message, shown, part):
            reply = client.ask(**message)
            self.assertEqual((reply["id"], reply["last"]), (shown["id"], shown["last"]))
            self.assertLessEqual(shown[part].keys(), reply[part].keys())
        hello["hello"].update(PUSHING)
        check(hello, welcome, "welcome")
        export["export"]["query"]["span_id"] = client.transact("job", "first", "second")
        export["export"]["options"]["event_id"] = "e" * 32
        check(export, file, "file")


class ManualTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.place = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.service = cls.enterClassContext(Service())
        cls.other = cls.enterClassContext(Service())
        cls.redis = cls.enterClassContext(RedisServer())
        cls.nowhere = cls.enterClassContext(hold_port()).getsockname()[1]
        cls.bridge = cls.enterClassContext(Bridge(
            "--pid", cls.other.pid, "--requests", "--schedule", "wall+exception", "--rate", 1000,
            "--label", "tenant=acme"))
        cls.trace_id = request(cls.other, "/orders/7")
        request(cls.other, "/work?us=50000")
        cls.bridge.transaction(trace_id=cls.trace_id)
        cls.write_files()

    @classmethod
    def write_files(cls):
        saved = cls.bridge.answer("/v1/profile", format="flametap").body
        authority = Authority(cls.place)
        chain, key = authority.issue("IP:127.0.0.1")
        for name, content in {
                "saved.flametap": saved, "trace.nettrace": inputs.nettrace(1),
                "heap.pb.gz": inputs.pprof(1).replace(b"\x07samples", b"\x0balloc_space"),
                "app.stacks": inputs.dtrace(1), "perf.map": inputs.perf_map(1), "app.js": b"",
                "app.py": b"", "app.php": b"",
                "shop.lisp": b"(defpackage shop (:export main)) (defun shop:main ())",
                "token": TOKEN.encode(), "chain.pem": chain.read_bytes(),
                "key.pem": key.read_bytes(), "authority.pem": authority.path.read_bytes()}.items():
            (cls.place / name).write_bytes(content)
            (cls.place / name).chmod(0o600)
        shutil.copy(ROOT / "sdk/python/examples/web_shop.py", cls.place)

    def on_stage(self, command):
        """With our processes, ports and files, and with little time."""
        for pattern, ours in {
                r"--pid 812|--match dotnet": f"--pid {self.service.pid}",
                r"pid=812": f"pid={self.other.pid}",
                r"/tmp/perf-\S+\.map": "perf.map",
                r"(?<=--duration )\w+": "300ms",
                r"(?<=--delay )\w+": "1ms",
                r"seconds=\d+": "seconds=1",
                r"wrk [^']*": "sleep 0.3",
                r"(127\.0\.0\.1|localhost):7117": f"127.0.0.1:{self.bridge.port}",
                r"token=5c0f\.\.\.": f"token={TOKEN}",
                r"0\.0\.0\.0:\d+": "127.0.0.1:0",
                r"redis://[\w.]+": self.redis.url,
                r"profiles\.example\.com|127\.0\.0\.1:(4040|4318)": f"127.0.0.1:{self.nowhere}",
                r"/run/flametap/socket|/tmp/flametap\.sock": "socket",
                r"/etc/flametap\.conf": str(ROOT / "packaging/flametap.conf") + " --socket socket",
                r"-s shop main": "-s erlang halt",
                r"/usr/local/share/flametap": str(ROOT / "sdk/lisp"),
                r"-jar shop\.jar": "-version",
                r"dotnet Tool\.dll": " ".join(service_command(10, "hello")),
                r"--workers 4": "--bind 127.0.0.1:0",
                r"convert incident": "convert saved",
                r"view incident": "view saved",
                r"^perf script": "perf script -i perf.data",
                r"^curl ": "curl --fail --silent --show-error ",
                r"^go tool pprof ": "go tool pprof -top ",
                r"^flametap serve (?!.*--listen )": "flametap serve --listen 127.0.0.1:0 ",
                r"^flametap watch (?=-)": f"flametap watch {self.bridge.url} "}.items():
            command = re.sub(pattern, ours, command)
        return command

    def watched_traffic(self):
        self.other.get("/status/500")
        self.other.get("/delay?ms=600")

    def run_command(self, command, stack):
        if "profiler.example:7117" in command:
            secured = stack.enter_context(Bridge(
                "--pid", self.service.pid, "--token-file", "token", "--tls-cert", "chain.pem",
                "--tls-key", "key.pem", cwd=self.place, env={"FLAMETAP_TOKEN": None}))
            command = command.replace("https://profiler.example:7117/", f"{secured.url} --top")
        if command.startswith("perf script"):
            subprocess.run([recording_perf(), "record", "--quiet", "--no-buildid", "--no-bpf-event",
                            "-g", "-e", "cpu-clock", "-o", "perf.data", sys.executable, "-c",
                            "pass"], cwd=self.place, check=True)
        command = self.on_stage(command)
        self.assertLessEqual(set(re.findall(r"://(?:\S+@)?([\w.]+)", command)), {"127.0.0.1"})

        options = {"cwd": self.place, "program": SHELL, "env": {
            "PATH": f"{BINARY.parent}:{os.environ['PATH']}", "TRACE_ID": self.trace_id,
            "FLAMETAP_TOKEN": None if "--token-file" in command else TOKEN,
            "PPROF_TMPDIR": str(self.place), "PYTHONPATH": str(ROOT / "sdk/python")}}
        lasting = re.match(r"flametap (serve|view|helper|watch)(?!.* --check)", command)
        if not lasting:
            flametap(command, **options).expect(0)
            return
        kind = "watch --top" if "--top" in command else lasting[1]
        running = stack.enter_context(Running(f"exec {command}", **options))
        if kind == "watch":
            wait_for(lambda: self.watched_traffic() or running.stdout
                     or running.process.poll() is not None, "a request to be shown")
        running.wait_for_output(AT_WORK[kind])
        if "gunicorn" in command:
            get(int(running.wait_for_output(r"Listening at: \S+:(\d+) ")[1]), "/")

    def test_each_command_works(self):
        found = [each for each in commands() if OURS.search(each[1])]
        self.assertGreater(len(found), 50)
        for page, command in found:
            with self.subTest(page=page, command=command), contextlib.ExitStack() as stack:
                self.run_command(command, stack)
