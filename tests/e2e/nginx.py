"""A real nginx on loopback, set up as docs/security.md says."""

import contextlib
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, wait_for
from redis_server import hold_port
from workloads import installed

PREFIX = "/flametap"
KINDS_OF_FILE = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def _documented_location(port: int) -> str:
    (block,) = re.findall(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/security.md").read_text())
    assert isinstance(block, str) and block.count("127.0.0.1:7117") == 1, block
    return block.replace("127.0.0.1:7117", f"127.0.0.1:{port}")


@contextlib.contextmanager
def nginx(bridge_port: int, certificate: Path, key: Path) -> Iterator[int]:
    """Gives the port on which it speaks TLS."""
    with tempfile.TemporaryDirectory() as folder, hold_port() as holder:
        port = holder.getsockname()[1]
        Path(folder, "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log off;
                {" ".join(f"{kind}_temp_path {kind};" for kind in KINDS_OF_FILE)}
                server {{
                    listen 127.0.0.1:{port} ssl;
                    ssl_certificate {certificate}; ssl_certificate_key {key};
                    {_documented_location(bridge_port)}
                }}
            }}""")
        log = Path(folder, "error.log")
        with subprocess.Popen([installed("nginx"), "-p", folder, "-c", "nginx.conf", "-e", log],
                              stdin=subprocess.DEVNULL) as process:
            def listens() -> bool:
                assert process.poll() is None, log.read_text()
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0
            try:
                wait_for(listens, "nginx to listen")
                yield port
            finally:
                process.kill()
