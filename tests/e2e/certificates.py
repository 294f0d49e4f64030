"""A certificate authority for one test."""

import subprocess
from pathlib import Path

from workloads import installed


class Authority:
    """`path` is the certificate that a client must trust."""

    def __init__(self, folder: Path, name: str = "authority") -> None:
        self._folder = folder
        self._name = name
        self.path, self._key = self._make(name)

    def issue(self, subject: str) -> tuple[Path, Path]:
        """A certificate and its key, for a subject such as IP:127.0.0.1 or DNS:localhost."""
        return self._make(f"{self._name}-{subject.replace(':', '-')}",
                          "-CA", self.path, "-CAkey", self._key,
                          "-addext", f"subjectAltName={subject}",
                          "-addext", "basicConstraints=CA:FALSE")

    def _make(self, name: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        subprocess.run([installed("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", f"/CN={name}",
                        "-keyout", key, "-out", certificate, *options],
                       check=True, capture_output=True)
        return certificate, key
