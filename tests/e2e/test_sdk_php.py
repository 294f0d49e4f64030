"""The PHP SDK in command-line scripts, through the cases that all SDKs share and some of its own."""

import unittest

from sdk_cases import BridgeCases, ProtocolCases
from sdk_kit import SANITIZED, SdkCase
from workloads import SOURCES, installed

DRIVER = SOURCES / "sdk/php/driver.php"


class PhpCase(SdkCase):
    @classmethod
    def command(cls):
        return [installed("php"), DRIVER]


@unittest.skipIf(SANITIZED, "it runs none of our C")
class PhpProtocolTest(ProtocolCases, PhpCase):
    pass
