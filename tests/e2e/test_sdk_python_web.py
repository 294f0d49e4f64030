"""The Python SDK's middleware under real frameworks and servers, with a real bridge."""

import secrets
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

from bridge import Bridge, Running
from harness import BUILT, ROOT, get, traceparent, wait_for
from sdk_kit import SdkCase
from stacks import Stacks
from workloads import SOURCES

SERVED = SOURCES / "sdk/python/served.py"


class WebCases:
    @classmethod
    def setUpClass(cls):
        address = f"@flametap-test-{secrets.token_hex(8)}"
        cls.bridge = cls.enterClassContext(Bridge("--socket", address, "--rate", 400))
        listener = cls.enterClassContext(socket.create_server(("127.0.0.1", 0)))
        cls.port = listener.getsockname()[1]
        cls.enterClassContext(Running(
            *cls.server(listener.fileno()), program=[sys.executable, "-B", "-m"],
            pass_fds=[listener.fileno()], env={
                "PYTHONPATH": f"{ROOT}/sdk/python:{SERVED.parent}", "FLAMETAP_SOCKET": address,
                "WORKS": str(BUILT / "libworks.so")}))

    def request(self, path):
        trace_id = secrets.token_hex(16)
        response = get(self.port, path, {"traceparent": traceparent(trace_id)})
        return response, self.bridge.transaction(trace_id=trace_id)

    def works(self, transaction):
        profile = self.bridge.profile(span_id=transaction["span_id"], kind="cpu")
        return {frame for frame in profile.frames if frame.startswith("work_")}

    def warm_up(self):
        """A worker connects with its first request, and is sampled from a little later."""
        sampled = set()

        def all_sampled():
            with ThreadPoolExecutor(4) as pool:
                sampled.update(each["pid"] for _, each in pool.map(self.request, 4 * ["/work/0"])
                               if self.works(each))
            return len(sampled) == self.workers
        wait_for(all_sampled, "every worker to be sampled")

    def test_requests_are_transactions(self):
        self.warm_up()
        with self.subTest("overlapping ones keep their own work"), ThreadPoolExecutor(8) as pool:
            answers = pool.map(self.request, [f"/work/{number}" for number in range(8)])
            for number, (response, transaction) in enumerate(answers):
                self.assertEqual(
                    (transaction["name"], transaction["status"], transaction["pid"],
                     transaction["tags"], self.works(transaction)),
                    (f"GET {self.route}", "200", int(response.body),
                     {"http.method": "GET", "http.route": self.route}, {f"work_{number}"}))

        with self.subTest("a streamed body is part of it"):
            response, transaction = self.request("/stream")
            self.assertEqual((response.body, transaction["name"], self.works(transaction)),
                             (b"first last", "renamed", {"work_2"}))

        with self.subTest("a file"):
            response, transaction = self.request("/file")
            self.assertEqual((response.body, transaction["status"]), (SERVED.read_bytes(), "200"))

        with self.subTest("an exception"):
            response, transaction = self.request("/fail")
            self.assertEqual((response.status, transaction["status"]), (500, "500"))

        with self.subTest("a path is no name"):
            _, transaction = self.request("/a-secret")
            self.assertEqual((transaction["name"], transaction["status"]), ("GET", "404"))


class PythonWsgiTest(WebCases, SdkCase):
    """The master connects, and then forks its workers."""

    workers, route = 2, "/work/<int:number>"

    @staticmethod
    def server(descriptor):
        return ["gunicorn", "--bind", f"fd://{descriptor}", "--preload", "--workers", 2,
                "--threads", 2, "served:wsgi()"]


class PythonAsgiTest(WebCases, SdkCase):
    workers, route = 1, "/work/{number}"

    @staticmethod
    def server(descriptor):
        return ["uvicorn", "--fd", descriptor, "--loop", "uvloop", "--factory", "served:asgi"]

    def test_a_block_in_a_request_is_in_both_profiles(self):
        self.warm_up()
        response, transaction = self.request("/profiled")
        self.assertGreater(Stacks.from_folded(response.json()).under("work_3"), 40)
        self.assertEqual(self.works(transaction), {"work_3"})
