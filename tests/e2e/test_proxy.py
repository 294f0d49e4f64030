"""Behind nginx, which speaks TLS and serves the bridge under a prefix."""

import os
import ssl
import tempfile
import urllib.request
from pathlib import Path

from bridge import TOKEN, Running
from browser import Browser, Page
from case import Case, tap
from certificates import Authority
from client import Client
from harness import TIMEOUT
from nginx import PREFIX, nginx
from raw_client import BEARER
from workloads import Workload

VIEWER = "the-token-of-those-who-only-look"
NAME = "profiler.example"


class ProxyTest(Case):
    @classmethod
    def setUpClass(cls):
        enter = cls.enterClassContext
        cls.authority = Authority(Path(enter(tempfile.TemporaryDirectory())))
        cls.trust = ssl.create_default_context(cafile=cls.authority.path)
        cls.workload = enter(Workload())
        bridge = enter(tap(cls.workload.pid, "--allow-host", NAME,
                           env={"FLAMETAP_VIEWER_TOKEN": VIEWER}))
        cls.port = enter(nginx(bridge.port, *cls.authority.issue("IP:127.0.0.1")))
        cls.url = f"https://127.0.0.1:{cls.port}{PREFIX}/"
        cls.workload.cue("split", 100)

    def test_http_and_the_websocket_give_profiles(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=self.trust))
        with opener.open(urllib.request.Request(self.url + "v1/profile", headers=BEARER),
                         timeout=TIMEOUT) as response:
            self.assertIn(b";hot", response.read())
        with Client(self.port, prefix=PREFIX, ssl=self.trust) as client:
            self.assertGreater(client.ask(get={})["ms"].under("hot"), 0)

    def test_watch_takes_a_link_with_the_prefix(self):
        with Running("watch", f"{self.url}#token={TOKEN}", "--tls-ca", self.authority.path,
                     "--top") as running:
            self.workload.cue("split", 50)
            running.wait_for_output("FUNCTION")

    def test_the_viewer_shows_the_profile_to_the_viewers_token(self):
        if os.environ.get("TEST_SANITIZED"):
            self.skipTest("the other tests run the same C code with no browser")
        with Browser("--ignore-certificate-errors",
                     f"--host-resolver-rules=MAP {NAME} 127.0.0.1, MAP * ~NOTFOUND") as browser, \
                Page(browser) as page:
            # Without its slash, as people type it.
            page.open(f"https://{NAME}:{self.port}{PREFIX}#token={VIEWER}&window=300")
            page.wait_for_text("#function-table", "hot")
            self.assertEqual(page.problems(), [])
            loaded = page.run("performance.getEntriesByType('resource').map(each => each.name)")
            self.assertEqual([url for url in loaded if f":{self.port}{PREFIX}/" not in url], [])
