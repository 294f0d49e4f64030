"""The cases that all SDKs share, for Node's: under the kernel's sampler and under V8's."""

import unittest

from bridge import Bridge
from harness import BINARY
from sdk_cases import BridgeCases, ProtocolCases, PushingCases
from sdk_kit import SANITIZED, SdkCase
from workloads import DENY_PERF, NODE_MAP, SOURCES, recent_node, remove_jit_litter

DRIVER = SOURCES / "sdk/node/driver.js"


@unittest.skipIf(SANITIZED, "it runs none of the bridge")
class NodeProtocolTest(ProtocolCases, PushingCases, SdkCase):
    @classmethod
    def command(cls):
        return [recent_node(), DRIVER]


class MappedCase(SdkCase):
    """For a program that writes a perf map."""

    def drive(self, *arguments, **options):
        driver = super().drive(*arguments, **options)
        self.addCleanup(remove_jit_litter, driver.pid)
        return driver


class NodeKernelSamplerTest(BridgeCases, MappedCase):
    @classmethod
    def command(cls):
        # The kernel's samples give an inlined function's time to its caller.
        return [recent_node(), "--no-turbo-inlining", *NODE_MAP, DRIVER]


class NodeV8SamplerTest(BridgeCases, MappedCase):
    @classmethod
    def command(cls):
        return [DENY_PERF, recent_node(), DRIVER]

    @classmethod
    def variables(cls):
        return {"FLAMETAP_RATE": str(cls.rate)}

    def serve(self, path):
        return self.enterContext(Bridge("--socket", path, program=(DENY_PERF, BINARY)))
