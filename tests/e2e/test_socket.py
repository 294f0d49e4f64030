"""The SDK socket and the helper, as whoever writes a client meets them."""

import json
import os
import signal
import socket
import stat
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from bridge import TOKEN, Bridge, Running, environment, flametap
from case import Case
from client import message_class
from harness import BINARY, TIMEOUT, get, read_line, wait_for
from redis_server import hold_port
from socket_client import BEGIN, PUSHING, SocketClient, mark

NOBODY = 65534
as_root = unittest.skipUnless(os.geteuid() == 0, "only root can be two users")


class SocketTest(Case):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        cls.path = folder / "new" / "socket"
        cls.bridge = cls.enterClassContext(Bridge("--socket", cls.path, "--label", "zone=ours"))

    def client(self, *users, **hello):
        client = self.enterContext(SocketClient(self.path, *users))
        client.welcome = client.ask(hello={**PUSHING, **hello})["welcome"]
        return client

    def assertRefused(self, client, words):
        self.assertIn(words, json.loads(client.receive())["error"]["message"])
        self.assertEqual(client.receive(), b"")

    def test_hello_makes_a_named_target_that_ends_with_its_process(self):
        client = self.client(sdk="test/1", service="shop",
                             labels={"zone": "theirs", "tier": "web\n", "host": "elsewhere"})
        self.assertEqual((client.welcome["pid"], client.welcome["sampler"]), (client.pid, "own"))
        self.assertRegex(client.welcome["profiler_id"], r"^[0-9a-f]{32}$")
        labels = self.bridge.targets(pid=client.pid)[0]["labels"]
        self.assertEqual([labels[key] for key in ("sdk", "service", "zone", "tier", "host")],
                         ["test/1", "shop", "ours", "web ", socket.gethostname()])
        client.process.kill()
        wait_for(lambda: self.bridge.targets(pid=client.pid)[0]["state"] == "ended", "its end")

    def test_a_client_that_pushes_nothing_gets_the_kernels_sampler(self):
        self.assertEqual(self.client(pushes=[]).welcome["sampler"], "perf")

    def test_an_export_is_what_the_url_gives(self):
        client = self.client()
        for functions in (["a"], ["ab"], ["abc"], ["a", '"quoted"']):
            span_id = client.transact("job", *functions)
            for form in ("folded", "pprof"):
                # First, because only a request on the socket cannot overtake the marks.
                exported = client.export(span_id, form, rate="1000")
                url = self.bridge.answer("/v1/profile", span_id=span_id, format=form, rate=1000)
                self.assertEqual(exported, url.body)
        self.assertEqual(client.export(span_id), b'"quoted" 1\na 1\n')

    def test_a_wrong_request_is_explained_and_the_connection_goes_on(self):
        client = self.client()
        for action, words in (({"export": {"format": "gif"}}, "format: "),
                              ({"export": {"options": {"colour": "red"}}}, "options: colour"),
                              ({"export": {"query": {"span_id": "1" * 16}}}, "no transaction"),
                              ({"hello": {"pushes": ["heap"]}}, "pushes: 'heap'"),
                              ({"hello": {"push_delay": "1h"}}, "push_delay: "),
                              ({"get": {"owner": 1}}, "no field 'owner'")):
            with self.subTest(action):
                self.assertIn(words, client.ask(**action)["error"]["message"])
        self.assertEqual(client.export(client.transact("job", "f")), b"f 1\n")

    def test_a_binary_client_gets_plain_protobuf_however_its_bytes_are_split(self):
        client = self.enterContext(SocketClient(self.path))
        hello = b"\0" + message_class("Request")(id="1", hello=PUSHING).SerializeToString()
        for byte in struct.pack("<I", len(hello)) + hello:
            client.socket.send(bytes([byte]))
        self.assertEqual(message_class("Reply").FromString(client.receive()[1:]).welcome.pid,
                         client.pid)
        span_id = client.transact("job", *(f"function_{number}" for number in range(500)))
        export = message_class("Request")(id="2", export={"query": {"span_id": span_id}})
        client.send(b"\0" + export.SerializeToString())
        reply = client.receive()
        self.assertEqual(reply[0], 0)
        self.assertEqual(len(message_class("Reply").FromString(reply[1:]).file.data.split(b"\n")),
                         501)

    def test_a_client_that_breaks_the_framing_is_told_and_disconnected(self):
        for greeted, sent, words in (
                (False, struct.pack("<IB8x", 9, 2), "must be hello"),
                (False, b'\x13\0\0\0{"id":"1","get":{}}', "must be hello"),
                (False, b"GET / HTTP/1.1\r\n", "too long"),
                (True, struct.pack("<IB", (1 << 20) + 1, 2), "at most 1048576")):
            with self.subTest(sent):
                client = self.client() if greeted else self.enterContext(SocketClient(self.path))
                client.socket.sendall(sent)
                self.assertRefused(client, words)

    def test_marks_count_though_their_client_left_without_reading(self):
        client = self.enterContext(SocketClient(self.path))
        client.send(json.dumps({"id": "1", "hello": PUSHING}).encode())
        span_id = client.transact("hasty", "f", status="500")
        client.mark(mark(BEGIN, 1, bytes(32) + b"unended"))
        client.socket.shutdown(socket.SHUT_RDWR)
        wait_for(lambda: self.bridge.transactions(name="unended"), "its last mark")
        self.assertTrue(self.bridge.transaction(name="unended")["incomplete"])
        self.assertTrue(self.bridge.transaction(span_id=span_id, kept="true")["failed"])

    def test_the_last_marks_count_though_word_of_the_end_comes_first(self):
        for lingers in (False, True, False, True):
            clients = [self.client(pushes=[]) for _ in range(4)]
            self.bridge.process.send_signal(signal.SIGSTOP)
            try:
                span_ids = [client.transact("last") for client in clients]
                for client in clients:
                    client.mark(mark(BEGIN, 1, bytes(32) + b"cut short"))
                    client.process.kill()
                    client.process.wait()
                    if not lingers:
                        client.socket.shutdown(socket.SHUT_RDWR)
            finally:
                self.bridge.process.send_signal(signal.SIGCONT)
            for client, span_id in zip(clients, span_ids, strict=True):
                wait_for(lambda pid=client.pid: self.bridge.targets(pid=pid)[0]["state"] == "ended",
                         "its end")
                self.assertFalse(self.bridge.transaction(span_id=span_id)["incomplete"])
                self.assertTrue(
                    self.bridge.transaction(pid=client.pid, name="cut short")["incomplete"])

    def test_marks_count_though_their_process_was_gone_before_its_hello_was_read(self):
        client = self.enterContext(SocketClient(self.path))
        client.process.kill()
        client.process.wait()
        self.bridge.process.send_signal(signal.SIGSTOP)
        try:
            client.send(json.dumps({"id": "1", "hello": {**PUSHING, "service": "cron"}}).encode())
            span_id = client.transact("brief", "f")
        finally:
            self.bridge.process.send_signal(signal.SIGCONT)
        self.assertIn("welcome", json.loads(client.receive()))
        self.assertEqual(client.export(span_id), b"f 1\n")
        target, = wait_for(lambda: [each for each in self.bridge.targets(pid=client.pid)
                                    if each["state"] == "ended"], "its end")
        self.assertEqual((target["service"], target["host"], target["labels"]["zone"]),
                         ("cron", socket.gethostname(), "ours"))

    def test_a_client_that_never_reads_delays_nobody_and_is_still_heard(self):
        deaf, other = self.client(), self.client()
        span_id = deaf.transact("large", *(f"{number:0900}" for number in range(500)))
        for number in range(8):
            deaf.send(json.dumps({"id": f"{number}", "export": {"query": {"span_id": span_id}}})
                      .encode())
        later = deaf.transact("later", "f")
        wait_for(lambda: self.bridge.transactions(span_id=later), "its later marks")
        self.assertEqual(other.export(later), b"f 1\n")

    @as_root
    def test_a_client_reaches_only_the_processes_of_its_own_user(self):
        ours, theirs = self.client(), self.client((NOBODY,) * 3)
        secret, own = ours.transact("secret", "private"), theirs.transact("own", "f")
        self.assertEqual(ours.export(secret), b"private 1\n")
        self.assertEqual(theirs.export(own), b"f 1\n")
        self.assertEqual([each["pid"] for each in theirs.ask(list_targets={})["targets"]],
                         [theirs.pid])
        listed = theirs.ask(list_transactions={})["transactions"]
        self.assertEqual([each["name"] for each in listed], ["own"])
        self.assertNotIn("private", json.dumps(theirs.ask(get={"kind": "wall"})))
        for action in ({"export": {"query": {"span_id": secret}}}, {"get": {"pid": ours.pid}},
                       {"follow": {"query": {"pid": ours.pid}}}, {"attach": {"pid": ours.pid}}):
            with self.subTest(action):
                self.assertEqual(theirs.ask(**action)["error"]["code"], "not_found")

    @as_root
    def test_a_process_that_could_become_another_user_is_refused(self):
        client = self.enterContext(SocketClient(self.path, (NOBODY, NOBODY, 0)))
        client.send(json.dumps({"id": "1", "hello": {}}).encode())
        self.assertRefused(client, "as more than one user")

    def test_the_socket_is_not_taken_from_a_bridge_nor_made_of_a_file(self):
        file = self.folder() / "notes"
        file.write_text("mine")
        for path in (self.path, file):
            self.assertIn("choose another --socket",
                          flametap("serve", "--socket", path).complaint())
        self.assertEqual(file.read_text(), "mine")
        self.client()

    def test_a_dead_bridges_socket_is_replaced_and_removed_in_the_end(self):
        path = self.folder() / "socket"
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(str(path))
        with Bridge("--socket", path, "--socket-mode", "660"):
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o660)
            self.assertIn("welcome", self.enterContext(SocketClient(path)).ask(hello=PUSHING))
        self.assertFalse(path.exists())


class HelperTest(Case):
    def helper(self, pid, *arguments, **options):
        """The helper and the name of its socket."""
        helper = self.enterContext(Running("helper", "--pid", pid, *arguments, **options))
        return helper, helper.wait_for_output(r"^ready (@\S{107})\n")[1]

    def test_it_holds_nothing_of_its_parents_and_opens_no_port(self):
        ours, theirs = os.pipe()
        with subprocess.Popen([BINARY, "helper", "--pid", str(os.getpid())], env=environment(),
                              stdin=theirs, stdout=subprocess.PIPE, stderr=theirs,
                              pass_fds=[theirs]) as helper, open(ours, "rb") as pipe:
            try:
                os.close(theirs)
                name = read_line(helper).removeprefix("ready ")
                self.assertEqual(helper.stdout.read() + pipe.read(), b"")
                self.assertEqual(os.getsid(helper.pid), helper.pid)
                sockets = {os.readlink(fd) for fd in Path(f"/proc/{helper.pid}/fd").iterdir()}
                listener, = (each[8:-1] for each in sockets if each.startswith("socket:"))
                self.assertIn(f" {listener} {name}\n", Path("/proc/net/unix").read_text())
            finally:
                helper.terminate()
        self.assertEqual(helper.returncode, 0)

    def test_it_serves_only_its_process_and_ends_with_that(self):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as parent:
            helper, name = self.helper(parent.pid, "--listen", "127.0.0.1:0",
                                       env={"FLAMETAP_TOKEN": TOKEN})
            refusal = self.enterContext(SocketClient(name)).ask(hello={})["error"]["message"]
            self.assertIn(f"serves only process {parent.pid}", refusal)
        helper.wait().expect(0)

    def test_it_ends_when_its_last_client_has_been_gone_a_while(self):
        helper, name = self.helper(os.getpid())
        with SocketClient(name) as client:
            self.assertEqual(client.ask(hello={})["welcome"]["sampler"], "perf")
            self.assertEqual([each["pid"] for each in client.ask(list_targets={})["targets"]],
                             [client.pid])
        helper.wait().expect(0)

    def test_it_serves_the_api_if_asked(self):
        port = self.enterContext(hold_port()).getsockname()[1]
        _, name = self.helper(os.getpid(), "--listen", f"127.0.0.1:{port}",
                              env={"FLAMETAP_TOKEN": TOKEN})
        client = self.enterContext(SocketClient(name))
        client.ask(hello=PUSHING)
        span_id = client.transact("job", "f")
        client.export(span_id)
        answer = get(port, f"/v1/profile?span_id={span_id}", {"Authorization": f"Bearer {TOKEN}"},
                     TIMEOUT)
        self.assertEqual(answer.text, "f 1\n")

    def test_wrong_usage_is_explained(self):
        for arguments, status, words in (
                ([], 2, "--pid"), (["--pid", 2**31 - 1], 1, "no such process"),
                (["--pid", 1, "--keep", "slow"], 2, "'slow' is not a rule"),
                (["--pid", 1, "--listen", ":0"], 2, "FLAMETAP_TOKEN")):
            with self.subTest(arguments):
                self.assertIn(words, flametap("helper", *arguments).complaint(status))

    def test_record_serves_the_sdk_of_the_command_that_it_launches(self):
        with Running("record", "--name", "job", "--", "sh", "-c",
                     'echo "at $FLAMETAP_SOCKET"; exec cat', stdin=subprocess.PIPE) as record:
            client = self.enterContext(SocketClient(record.wait_for_output(r"^at (\S+)\n")[1]))
            self.assertIn("welcome", client.ask(hello=PUSHING))
            client.transact("other", "g")
            self.assertEqual(client.export(client.transact("job", "f")).split()[0], b"f")
            record.process.stdin.close()
            self.assertEqual(record.wait().expect(0).folded().frames & {"f", "g"}, {"f"})

    def test_a_long_service_or_label_is_cut_rather_than_refused(self):
        with Bridge("--socket", self.folder() / "socket") as bridge, \
                SocketClient(bridge.answer("/v1/hello").json()["socket"]) as client:
            hello = {"service": "s" * 300, "labels": {"k" * 300: "\u00e9" * 300}}
            self.assertIn("welcome", client.ask(hello={**PUSHING, **hello}))
            (target,) = bridge.targets()
        self.assertRegex(target["service"], "^s{250}")
        (value,) = (value for key, value in target["labels"].items() if key.startswith("k" * 250))
        self.assertBetween(250, len(value.encode()), 255)

    def test_a_launched_command_is_given_the_bridges_socket(self):
        with Bridge("--", "sh", "-c", 'echo "at $FLAMETAP_SOCKET"; exec cat',
                    stdin=subprocess.PIPE) as bridge, bridge.process.stdin:
            client = self.enterContext(SocketClient(bridge.wait_for_output(r"^at (\S+)\n")[1]))
            client.ask(hello=PUSHING)
            span_id = client.transact("job", "f")
            client.export(span_id)
            self.assertEqual(bridge.transaction(span_id=span_id)["name"], "job")
            bridge.process.stdin.close()
            bridge.wait().expect(0)
