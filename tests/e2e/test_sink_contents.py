"""Sinks fed with pushed samples, so that every name, tag and count is known."""

import json
import os
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from backends import ArcLamp, Otlp, Pyroscope, Sentry, sink, status
from bridge import Bridge
from case import Case
from harness import TIMEOUT, wait_for
from redis_server import RedisServer
from sdk_mock import HEAD, TYPES, framed
from workloads import Workload

NUMBERS = {name: number for number, name in TYPES.items()}
SAMPLE_NS = 10_000_000
AWKWARD = b'a "b"; c\n</script>\\ \xff 7'
CLEANED = 'a "b"; c </script>\\ \ufffd 7'


class Pusher:
    """Makes this process a target whose only samples are those that it is given."""

    def __init__(self, path, **hello):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT)
        self.socket.connect(str(path))
        self.socket.sendall(framed({"id": "hello", "hello": {
            "sdk": "test/1", "pushes": ["cpu", "wall"], "push_delay": "10s", **hello}}))
        with self.socket.makefile("rb") as replies:
            self.welcome = json.loads(replies.read(int.from_bytes(replies.read(4), "little")))
        self.marks = []
        self.frames = {}
        self.key = 0

    def mark(self, kind, key=0, rest=b"", flags=0):
        self.marks.append(HEAD.pack(NUMBERS[kind], flags, HEAD.size + len(rest),
                                    threading.get_native_id(), time.monotonic_ns(), key) + rest)

    def sample(self, *stack, count=1):
        for name in stack:
            if name not in self.frames:
                self.frames[name] = len(self.frames).to_bytes(2, "little")
                self.mark("FRAME", rest=name)
        for _ in range(count):
            self.mark("SAMPLE", SAMPLE_NS, b"".join(self.frames[name] for name in reversed(stack)))

    def request(self, entry, *stack, count, failed=False):
        self.key += 1
        self.mark("BEGIN", self.key, bytes(8) + bytes([self.key]) * 24 + b"GET /", flags=1)
        self.mark("TAG", self.key, b"entry\0" + entry)
        self.sample(*stack, count=count)
        self.mark("END", self.key, flags=failed)

    def send(self):
        self.mark("PUSHED")
        self.socket.sendall(framed(b"\2" + time.monotonic_ns().to_bytes(8, "little") +
                                   b"".join(self.marks)))
        self.marks, self.frames = [], {}


class Contents(Case):
    def push(self, work, *arguments, **hello):
        """Runs a bridge from before the work until all has been sent. Returns the welcome."""
        path = self.folder() / "socket"
        with Bridge("--socket", path, *arguments) as bridge:
            pusher = Pusher(path, **hello)
            with pusher.socket:
                work(pusher)
                pusher.send()
            bridge.profile()
        return pusher.welcome["welcome"]

    def backends(self):
        return [self.enterContext(kind()) for kind in (Sentry, Pyroscope, Otlp)]

    def arclamp(self):
        return self.enterContext(ArcLamp(self.enterContext(RedisServer()))).subscribe()

    def test_an_awkward_name_stays_one_frame_in_every_backend(self):
        backends, arclamp = self.backends(), self.arclamp()
        labels = {"9 é": '"}{', "__name__": "x", "service_name": "x"}
        labels.update((f"label{number}", "x") for number in range(26))
        welcome = self.push(lambda pusher: pusher.sample(b"main", AWKWARD, count=4),
                            *[word for each in (*backends, arclamp)
                              for word in sink(each, kind="cpu", interval="1m")],
                            service="a;b", labels=labels)
        arclamp.finish()
        for backend in backends:
            self.assertEqual(backend.stacks.weights, {("main", CLEANED): 4})
        self.assertEqual(arclamp.stacks.weights, {("a:b", "main", CLEANED.replace(";", ":")): 4})
        self.assertEqual(backends[0].received[0].labels["profiler_id"], welcome["profiler_id"])
        self.assertLessEqual({"__name__": "process_cpu", "service_name": "a;b", "_9___": '"}{'}
                             .items(), backends[1].received[0].labels.items())

    def test_arclamp_lines_begin_with_their_requests_script(self):
        def work(pusher):
            pusher.request(b"/srv/index.php", b"main", b"render", count=3)
            pusher.request(b"/srv/api.php", b"/srv/api.php", b"render", count=5)
            pusher.request(b"/srv/api.php", b"/srv/api.php", count=1)
            pusher.request(b"a;b.php", b"main", count=2, failed=True)
            pusher.request(b"/a" * 100, b"main", count=1)
            pusher.sample(b"cron", count=7)
        arclamp, kept = self.arclamp(), self.enterContext(Otlp())
        self.push(work, *sink(arclamp), *sink(kept, kept="true", kind="cpu"), "--keep", "failed",
                  service="shop")
        arclamp.finish()
        self.assertEqual(arclamp.stacks.weights, {
            ("/srv/index.php", "main", "render"): 3, ("/srv/api.php", "render"): 5,
            ("/srv/api.php",): 1, ("/a:b.php", "main"): 2, ("/a" * 12, "main"): 1,
            ("shop", "cron"): 7})
        self.assertEqual([(span, stacks.total) for each in kept.received
                          for span, stacks in each.by_span.items()], [("04" * 8, 2)])

    def test_a_profile_beyond_a_backends_limits_arrives_whole_in_parts(self):
        def work(pusher):
            for outer in range(130):
                for inner in range(130):
                    pusher.sample(b"outer%d" % outer, b"inner%d" % inner)
            pusher.send()
            for number in range(2400):
                pusher.sample(b"%d" % number + b"x" * 1000)
                if number % 800 == 0:
                    pusher.send()
        backend, tiny = self.enterContext(Pyroscope()), self.enterContext(Pyroscope())
        self.push(work, *sink(backend, interval="1m"),
                  *sink(tiny, interval="1m", max_size="1KB", focus="0" + "x" * 1000))
        self.assertEqual(list(backend.stacks.weights.values()), [1] * (130 * 130 + 2400))
        self.assertEqual(tiny.stacks.weights, {("[other]",): 1})

    def test_requests_that_hang_together_are_not_taken_for_an_idle_pool(self):
        backend, path = self.enterContext(Otlp()), self.folder() / "socket"
        bridge = self.enterContext(Bridge("--socket", path, "--kind", "wall",
                                          *sink(backend, kind="wall", interval="100ms")))
        pusher = Pusher(path, pushes=[])
        self.enterContext(pusher.socket)
        waited, waker = map(self.enterContext, socket.socketpair())
        pool = self.enterContext(ThreadPoolExecutor(2))
        self.addCleanup(waker.close)
        marked = threading.Semaphore(0)

        def hang(key):
            with select.epoll() as poll:
                poll.register(waited, select.EPOLLIN)
                pusher.mark("BEGIN", key, bytes(8) + bytes([key]) * 24 + b"GET /", flags=1)
                marked.release()
                poll.poll(2 * TIMEOUT)
        bridge.wait_for_tap(os.getpid())
        for key in (1, 2):
            pool.submit(hang, key)
            marked.acquire()
        pusher.send()
        wait_for(lambda: sum("01" * 8 in each.by_span for each in backend.received) > 5,
                 "windows in which the request only waits")

    def test_a_slow_target_holds_up_only_the_sinks_that_want_it(self):
        workload = self.enterContext(Workload())
        narrow, wide = (self.enterContext(Otlp()) for _ in range(2))
        path = self.folder() / "socket"
        with Bridge("--pid", workload.pid, "--socket", path, "--rate", 1000,
                    *sink(narrow, pid=workload.pid), *sink(wide)) as bridge:
            bridge.wait_for_tap(workload.pid)
            with Pusher(path).socket:
                workload.cue("split", 50)
                wait_for(lambda: narrow.stacks.under("outer"), "the sink of the prompt target")
                self.assertEqual(wide.stacks.under("outer"), 0)
            wait_for(lambda: wide.stacks.under("outer"), "the sink of both")

    def test_time_that_left_history_unread_is_counted(self):
        workload, backend = self.enterContext(Workload()), self.enterContext(Otlp())
        workload.cue("park", 1, 5)
        path = self.folder() / "socket"
        with Bridge("--pid", workload.pid, "--socket", path, "--history", "200ms", "--rate", 4000,
                    *sink(backend, interval="100ms")) as bridge:
            wait_for(lambda: backend.received, "a first profile")
            # Until it sends, no window is final.
            with Pusher(path).socket:
                held_from = time.time()
                wait_for(lambda: bridge.get("/v1/profile", pid=workload.pid,
                                            to=f"{held_from + 0.1:.6f}").status == 410,
                         "that time to leave history")
            wait_for(lambda: status(bridge, backend)["gaps"], "a gap")
            self.assertIn("a part of history is left out", bridge.stderr)
