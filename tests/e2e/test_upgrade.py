"""Requests that offer to upgrade to something other than a WebSocket."""

import subprocess

from bridge import TOKEN
from case import Cued
from harness import TIMEOUT
from raw_client import connect, head, read_to_end, status_of
from workloads import installed

JAVA_CLIENT = """
import java.net.URI;
import java.net.http.*;

class Ask {
    public static void main(String[] words) throws Exception {
        var client = HttpClient.newHttpClient();
        for (int i = 1; i < words.length; i += 2) {
            var request = HttpRequest.newBuilder(URI.create(words[i + 1]))
                .method(words[i], HttpRequest.BodyPublishers.noBody())
                .header("Authorization", "Bearer " + words[0]).build();
            var response = client.send(request, HttpResponse.BodyHandlers.ofString());
            System.out.println(response.version() + " " + response.statusCode());
        }
    }
}
"""


def lines_of(*command):
    return subprocess.check_output(command, text=True, timeout=2 * TIMEOUT).splitlines()


class UpgradeTest(Cued):
    def curl(self, *arguments):
        """For each URL: the version, the status, and how many connections it opened."""
        return lines_of(installed("curl"), "--disable", "--silent", "--noproxy", "*", "--http2",
                        "--write-out", "%{http_version} %{http_code} %{num_connects}\n", *arguments)

    def test_curl_is_answered_in_http_1_1_and_keeps_its_connection(self):
        folder, url = self.folder(), self.bridge.url
        self.assertEqual(self.curl("--oauth2-bearer", TOKEN,
                                   "-o", folder / "targets", url + "v1/targets",
                                   "-o", folder / "profile", url + "v1/profile?last=1s"),
                         ["1.1 200 1", "1.1 200 0"])
        self.assertIn(str(self.workload.pid), (folder / "targets").read_text())

    def test_the_token_is_needed_all_the_same(self):
        self.assertEqual(self.curl("-o", self.folder() / "body", self.bridge.url + "v1/targets"),
                         ["1.1 401 1"])

    def test_javas_client_is_answered_with_its_default_settings(self):
        installed("javac")
        source, url = self.folder() / "Ask.java", self.bridge.url
        source.write_text(JAVA_CLIENT)
        self.assertEqual(lines_of(installed("java"), source, TOKEN, "GET", url + "v1/targets",
                                  "POST", url + "v1/demand?kind=cpu&duration=0s",
                                  "GET", url + "v1/profile?last=1s"), ["HTTP_1_1 200"] * 3)

    def test_another_protocol_gets_one_refusal_even_on_a_used_connection(self):
        with connect(self.bridge.port, head("/healthz").replace(b"GET", b"HEAD")) as connection:
            self.assertEqual(status_of(connection), 200)
            connection.sendall(head("/healthz", Connection="Upgrade", Upgrade="other"))
            self.assertEqual(status_of(connection), 403)
            self.assertNotIn(b"HTTP/1.1", read_to_end(connection))
        self.assertEqual(self.bridge.get("/healthz").status, 200)
