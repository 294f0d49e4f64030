"""The Python SDK, through the cases that all SDKs share and some of its own."""

import sys
import unittest

from harness import BUILT, ROOT
from sdk_cases import BridgeCases, ProtocolCases
from sdk_kit import SANITIZED, SdkCase
from workloads import SOURCES

DRIVER = SOURCES / "sdk/python/driver.py"


class PythonCase(SdkCase):
    @classmethod
    def command(cls):
        return [sys.executable, DRIVER, BUILT / "libworks.so"]

    @classmethod
    def variables(cls):
        return {"PYTHONPATH": str(ROOT / "sdk/python"), "PYTHONDONTWRITEBYTECODE": "1"}


@unittest.skipIf(SANITIZED, "it runs none of our C")
class PythonProtocolTest(ProtocolCases, PythonCase):
    pass
