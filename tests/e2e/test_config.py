"""The configuration file, as docs/configuration.md describes it."""

import os
import re
import secrets
import signal
from pathlib import Path

from backends import Pyroscope
from bridge import Bridge, flametap
from case import Case, request
from client import Client
from harness import BINARY, ROOT, Service, wait_for
from socket_client import SocketClient
from workloads import NATIVE, Workload


class Configured(Case):
    def setUp(self):
        self.file = self.folder() / "flametap.conf"

    def check(self, text, *arguments, **options):
        self.file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return flametap("serve", "--config", self.file, "--check", *arguments, **options)

    def serve(self, text, *arguments, **options):
        self.file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.enterContext(Bridge("--config", self.file, *arguments, **options))

    def reload(self, bridge, text):
        """What the log says, up to the verdict."""
        def verdict():
            self.assertIsNone(bridge.process.poll(), bridge.stderr)
            news = bridge.stderr[before:]
            return re.search(r"reloaded .*\n|stay in force.*\n", news) and news
        before = len(bridge.stderr)
        self.file.write_text(text)
        bridge.process.send_signal(signal.SIGHUP)
        return wait_for(verdict, "the reload")

    def marked_workload(self, mark, **env):
        """One whose command line is its own."""
        return self.enterContext(Workload([mark], env=env, executable=NATIVE))


def target(bridge, pid):
    bridge.wait_for_target(pid)
    return bridge.targets(pid=pid)[0]


class Checking(Configured):
    def test_the_example_in_the_manual_is_valid(self):
        example = (ROOT / "docs/configuration.md").read_text().split("```ini\n")[1].split("```")[0]
        self.assertEqual(self.check(example).expect(0).stdout, f"{self.file} is valid\n")

    def test_every_option_of_serve_has_a_name_in_the_file(self):
        names = re.findall(r"^  --([\w-]+)", flametap("serve", "--help").stdout, re.MULTILINE)
        self.assertGreater(len(names), 25)
        for name in set(names) - {"config", "check"}:
            with self.subTest(name):
                self.assertRegex(self.check(f'\n{name} = ""\n').complaint(2),
                                 rf"flametap\.conf:2: {name}: ")

    def test_a_fault_is_refused_with_its_line_and_reason(self):
        for lines, reason in (
                ("rates = 5", "there is no setting rates"),
                ("format = svg", "format is a setting of another command"),
                ("rate = fast", "rate: 'fast' is not"),
                ("rate", "rate needs a value"),
                ("rate: 5", "it is not NAME = VALUE"),
                ("--rate=5", "write rate = VALUE"),
                ("rate = 5\nrate = 6", "rate was set on line 3 already"),
                ("schedule = cpu:1m,naps:1m", "schedule: .*naps"),
                ("budget = 1", "budget: '1' is not a percentage"),
                ("config = other", "config belongs on the command line"),
                ("service = 'cart", "its quote is not closed"),
                ("service = 'cart' b", "nothing but a comment"),
                ("service = \u201ccart\u201d", "its quotes are curly"),
                ("service = a\x1bb", "it holds a control character"),
                ("listen = nowhere", "listen: 'nowhere' is not HOST:PORT"),
                ("match = (", "match '\\(' is no regular expression"),
                ("sink = otlp=http://127.0.0.1:1\nsink = otlp=gopher://key@127.0.0.1",
                 "sink otlp: "),
                ("fleet = gopher://127.0.0.1", "fleet: "),
                ("[cart]", "a heading is"),
                ("[label tier]", "a heading is"),
                ("[service cart", "a heading must end with ]"),
                ("[command (]", "'\\(' is no regular expression"),
                ("[service cart]\nmemory = 1GB", "memory is for the whole bridge"),
                ("[service cart]\nschedule = cpu:0s,", "schedule: "),
                ("[service cart]\ntap = yes", ".* needs a \\[command REGEX\\]"),
                ("[service cart]\nlabel = host=a", "a rule cannot change the label host")):
            with self.subTest(lines):
                line = 3 + lines.count("\n")
                complaint = self.check(f"# a comment\npid = 1\n{lines}\n").complaint(2)
                self.assertRegex(complaint, rf"flametap\.conf:{line}: {reason}")
                self.assertNotIn("key@", complaint)

    def test_what_serve_would_refuse_as_a_whole_is_refused(self):
        sinks = "".join(f"sink = otlp=http://127.0.0.1:{port}\n" for port in range(1, 18))
        self.assertIn("at most 16", self.check(f"pid = 1\n{sinks}").complaint(2))
        self.assertIn("needs TLS", self.check("pid = 1\nlisten = 0.0.0.0:1\n").complaint(2))
        self.check("pid = 1\nlisten = 0.0.0.0:1\nallow-plaintext\n").expect(0)

    def test_a_schedule_among_the_flags_wins_over_a_kind_in_the_environment(self):
        workload = self.enterContext(Workload())
        bridge = self.serve(f"pid = {workload.pid}\n", "--schedule", "cpu:1m,sleep:1s",
                            env={"FLAMETAP_KIND": "wall"})
        self.assertEqual(target(bridge, workload.pid)["schedule"], "cpu:1m,sleep:1s")

    def test_a_line_that_a_flag_overrides_is_still_checked(self):
        self.assertIn(":2: rate", self.check("pid = 1\nrate = x", "--rate", 5).complaint(2))

    def test_what_is_no_configuration_is_refused(self):
        self.assertIn("names nothing to profile", self.check("").complaint(2))
        self.assertIn(":1: it is not UTF-8", self.check(b"service = caf\xe9").complaint(2))
        self.assertIn("over 1 MB", self.check("#\n" * 600_000).complaint(2))
        self.file.unlink()
        self.assertIn("No such file", flametap("serve", "--config", self.file).complaint(2))
        os.mkfifo(self.file)
        self.assertIn("not a regular file", flametap("serve", "--config", self.file).complaint(2))


class Serving(Configured):
    def test_a_no_break_space_is_a_space_except_in_quotes(self):
        pid = self.enterContext(Workload()).pid
        text = "service = big corner shop # ours\nlabel = 'at=a b'\n[service big c*]\nkind = wall\n"
        found = target(self.serve(text.replace(" ", "\u00a0"), "--pid", pid), pid)
        self.assertEqual((found["service"], found["labels"]["at"], found["schedule"]),
                         ("big corner shop", "a\u00a0b", "wall"))

    def test_a_file_reads_the_same_however_it_was_saved(self):
        workload = self.enterContext(Workload())
        text = (f"  PID\t=\u00a0{workload.pid}  # ours\n\n; names\nlabel = 'a=b #c'\n"
                "Keep_Memory=1MB\n"
                "[ command \".\" ] # all\nservice = caf\u00e9#1")
        for saved in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"),
                      text.replace("\n", "\r\n").encode("utf-16")):
            found = target(self.serve(saved), workload.pid)
            self.assertEqual((found["service"], found["labels"]["a"]), ("caf\u00e9#1", "b #c"))

    def test_a_rule_wins_over_flags_and_they_over_the_environment_and_that_over_the_file(self):
        workload = self.enterContext(Workload())
        bridge = self.serve(f"pid = {workload.pid}\nservice = file\nrate = 11\nbudget = 50%\n"
                            "label = from=file\n[service flag]\nlabel = by=rule\nbudget = 70%\n",
                            "--service", "flag", "--budget", "60%",
                            env={"FLAMETAP_SERVICE": "variable", "FLAMETAP_RATE": "20"})
        found = target(bridge, workload.pid)
        self.assertEqual((found["service"], found["budget"]["rate"], found["budget"]["limit"]),
                         ("flag", 20, 0.7))
        self.assertEqual((found["labels"]["from"], found["labels"]["by"]), ("file", "rule"))
        self.assertEqual(re.findall(r"conf:(\d): \w+ is overridden", bridge.stderr),
                         ["2", "3", "4"])

    def test_rules_choose_what_is_tapped_and_how(self):
        mark = secrets.token_hex(8)
        fast = self.marked_workload(f"{mark}-a", OTEL_SERVICE_NAME="cart-1")
        spared = self.marked_workload(f"{mark}-a", OTEL_RESOURCE_ATTRIBUTES="tier=canary")
        other = self.marked_workload(f"{mark}-b")
        text = (f"match = ^{mark}-a\nrate = 10\n[service cart-*]\nrate = 2000\n"
                f"[command ^{mark}-b]\ntap = yes\nservice = other\n")
        bridge = self.serve(text + "[label tier=canary]\ntap = no\n")
        self.assertEqual({each["pid"]: each["service"] for each in bridge.targets()},
                         {fast.pid: "cart-1", other.pid: "other"})
        self.assertGreater(self.samples_in(bridge, fast, 400), 400)
        self.assertLess(self.samples_in(bridge, other, 200), 20)

        self.reload(bridge, text + "[service cart-1]\ntap = no\n")
        bridge.wait_for_target(spared.pid)
        wait_for(lambda: self.samples_in(bridge, fast, 50) == 0, "its rest")

    def samples_in(self, bridge, workload, ms):
        bridge.get("/v1/profile", pid=workload.pid)
        before = int(target(bridge, workload.pid)["samples"])
        workload.cue("split", ms)
        bridge.get("/v1/profile", pid=workload.pid)
        return int(target(bridge, workload.pid)["samples"]) - before

    def test_a_reload_keeps_sessions_and_clients_and_a_bad_one_changes_nothing(self):
        workload, later = self.enterContext(Workload()), self.enterContext(Workload())
        general = f"pid = {workload.pid}\n"
        bridge = self.serve(general + "[command .]\nservice = old\nlabel = gone=soon\n")
        client = self.enterContext(Client(bridge.port))
        self.assertLess(self.samples_in(bridge, workload, 200), 60)
        earlier = bridge.profile().under("hot")

        log = self.reload(bridge, general + f"pid = {later.pid}\nrate = 2000\ntag-values = 5\n"
                          "[command .]\nservice = new\n")
        self.assertIn("changed: pid, rate, the rules\n", log)
        self.assertIn("only with a restart: tag-values\n", log)
        self.assertEqual(bridge.profile(tag="service:new").under("hot"), earlier)
        self.assertNotIn("gone", target(bridge, workload.pid)["labels"])
        self.assertEqual(target(bridge, later.pid)["service"], "new")
        wait_for(lambda: self.samples_in(bridge, workload, 100) > 120, "the new rate")

        log = self.reload(bridge, general + "[command .]\nservice = bad\nschedule = cpu\n:")
        self.assertRegex(log, r"flametap\.conf:5: .*the old settings stay in force")
        self.assertGreater(self.samples_in(bridge, workload, 400), 400)
        self.assertEqual([each["service"] for each in client.ask(list_targets={})["targets"]],
                         ["new", "new"])

        self.reload(bridge, general + "history = 1s\n")

        def has_shortened():
            # A quiet target's last moments would stay.
            workload.cue("step", 20, "libc")
            return not bridge.profile().under("hot")
        wait_for(has_shortened, "history to shorten")

    def test_sinks_come_and_go_and_share_the_samples_between_them(self):
        workload = self.enterContext(Workload())
        stays, first, second = (self.enterContext(Pyroscope()) for _ in range(3))

        def text(*backends):
            return f"pid = {workload.pid}\nrate = 1000\n" + "".join(
                f"sink = {each.sink}?interval=1m\n" for each in backends)
        bridge = self.serve(text(stays, first))
        workload.cue("split", 100)
        workload.send("split", 200)
        self.reload(bridge, text(stays, second))
        workload.answer()
        workload.cue("split", 100)
        wait_for(lambda: first.received, "the removed sink's flush")
        self.assertFalse(stays.received)
        self.assertEqual(len(bridge.answer("/v1/sinks").json()["sinks"]), 2)
        bridge.stop().expect(0)
        self.assertGreater(min(first.stacks.total, second.stacks.total), 50)
        self.assertAlmostEqual(first.stacks.under("main") + second.stacks.under("main"),
                               stays.stacks.under("main"), delta=2)

    def test_requests_are_traced_where_and_while_a_rule_says_so(self):
        service = self.enterContext(Service())
        general = f"pid = {service.pid}\n"
        bridge = self.serve(general)
        self.assertEqual(target(bridge, service.pid)["requests"], "off")
        self.reload(bridge, general + "[command Service.dll]\nrequests\n")
        wait_for(lambda: bridge.transactions(trace_id=request(service, "/ping")), "a transaction")
        self.reload(bridge, general)
        wait_for(lambda: not bridge.transactions(trace_id=request(service, "/ping")), "none")

    def test_the_name_that_an_sdk_gives_chooses_a_rule(self):
        socket = self.file.with_name("socket")
        bridge = self.serve(f"socket = {socket}\n[service cart]\nlabel = team=a\nservice = basket")
        sdk = self.enterContext(SocketClient(socket))
        sdk.ask(hello={"service": "cart"})
        found = target(bridge, sdk.pid)
        self.assertEqual((found["service"], found["labels"]["team"]), ("basket", "a"))

    def test_a_launched_command_gets_no_sighup_even_under_nohup(self):
        bridge = self.serve("", "--", "sleep", 600, program=("nohup", BINARY))
        pid = wait_for(bridge.targets, "the command")[0]["pid"]
        self.assertIn("changed: rate", self.reload(bridge, "rate = 5"))
        self.assertTrue(Path(f"/proc/{pid}").exists())
        bridge.stop().expect(128 + signal.SIGTERM)
