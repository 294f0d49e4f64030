"""A fork copies its parent's probes as it begins, and a large parent's takes long to finish."""

import signal
import sys

from bridge import Running
from case import Case, tap
from harness import wait_for

# It is nearly always in a fork. On SIGUSR1 it names its last children, and they begin to work.
FORKING = """
import mmap, os, select, signal, sys, time
memory = mmap.mmap(-1, 512 << 20, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
memory[::4096] = bytes(len(memory) // 4096)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
signal.signal(signal.SIGINT, lambda *_: sys.exit())
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
(begun, begin), (ended, end) = os.pipe(), os.pipe()
children = []
print("forking", flush=True)
while not signal.sigpending():
    children.append(os.fork())
    if not children[-1]:
        os.close(begin)
        os.close(end)
        os.read(begun, 1)
        while not select.select([ended], [], [], 0.1)[0]:
            sum(range(100_000))
        os._exit(0)
    if len(children) > 20:
        os.kill(children.pop(0), signal.SIGKILL)
os.close(begin)
print("children", *children, "end", flush=True)
time.sleep(600)
"""


class SlowForkTest(Case):
    def test_a_child_whose_fork_is_under_way_as_we_attach_is_sampled(self):
        parent = self.enterContext(Running("-c", FORKING, program=[sys.executable]))
        parent.wait_for_output("^forking")
        bridge = self.enterContext(tap(parent.process.pid))
        parent.process.send_signal(signal.SIGUSR1)
        children = {int(pid) for pid in parent.wait_for_output("^children (.+) end")[1].split()}
        wait_for(lambda: children <= {each["pid"] for each in bridge.targets() if each["samples"]},
                 "samples of every child")
