"""One reader, held to one core, of 1,000 simulated hosts that take 100 samples a second each.

Each host sends a batch twice a second, through a real Redis. It runs one of 10 services of about
2,000 functions, and its stacks are 30 frames deep. How far behind the reader is, is how long a
query for the present takes, which waits for every host. So it includes the half second of a batch.
"""

import functools
import multiprocessing
import os
import random
import struct
import time
import zlib

from bridge import Bridge
from browser_recordings import HEADER, MS, ON_CPU, block
from client import LZ4, Client, lz4_block
from harness import BINARY, cpu_ms
from programs import footprint
from redis_server import Connection, RedisServer
from table import Figure

HOSTS = 1000
SERVICES = 10
INTERVAL = 500 * MS
PERIOD = 10 * MS
SAMPLES = INTERVAL // PERIOD
DEPTH = 30
VARIANTS = 40
SECONDS = 30
HISTORY = SECONDS // 2  # So that the reader also pays for giving memory back.

PLACEHOLDER = b"\x80" * 8 + b"\x40"  # 2**61 as a sint64


def measure(runs: int) -> list[Figure]:
    behind, percent, megabytes = zip(*(_run() for _ in range(runs)))
    what = f"A reader of {HOSTS:,} hosts"
    return [Figure(f"{what}: behind, at worst", "ms", behind, goal="1,000 ms",
                   peer=[INTERVAL / 1e6], peer_name="filling a batch"),
            Figure(f"{what}: CPU", "% of a core", percent, goal="100%"),
            Figure(f"{what}: resident with {HISTORY} s of history", "MB", megabytes, goal="")]


def _framed(body: bytes) -> bytes:
    return struct.pack("<II", len(body), zlib.crc32(body)) + body


def _packed(plain: bytes) -> bytes:
    """The block compressed, as a bridge sends it."""
    message = plain[9:]
    return _framed(bytes([LZ4]) + lz4_block.compress(message, store_size=True))


def _names(service: int, chance: random.Random) -> bytes:
    """The sites and stacks of one batch: paths through a tree that forks at every third call."""
    sites: dict[str, int] = {}
    stacks = []
    for _ in range(SAMPLES):
        branch, stack = 0, []
        for depth in range(DEPTH):
            if depth >= 6 and depth % 3 == 0:
                branch = (branch * 3 + min(chance.randrange(3), chance.randrange(3))) % 120
            name = f"Company.Service{service}.Layer{depth}.Component{branch}.HandleRequestAsync"
            stack.append(sites.setdefault(name, len(sites)))
        stacks.append({"sites": stack[::-1]})
    functions = [{"function": {"name": name, "module": f"Company.Service{service}",
                               "kind": "managed"}, "role": "plain"} for name in sites]
    return _packed(block(sites=functions)) + _packed(block(stacks=stacks))


@functools.cache
def _end() -> bytes:
    return block(end=True)


def _batch(host: int, start: int, names: bytes, columns: bytes) -> bytes:
    span = {"start": start, "end": start + INTERVAL}
    labels = {"host": f"host-{host}", "service": f"service-{host % SERVICES}"}
    head = block(batch={"sender": host + 1, "interval": INTERVAL, **span},
                 target={"target": {"pid": 1, **labels, "labels": labels, "history": span},
                         "sampling": "instants", "period": PERIOD, "id": 1},
                 threads=[{"id": id, "name": "worker"} for id in (1, 2, 3, 4)])
    # Only the first time differs between batches, and it always takes nine bytes.
    zigzag = 2 * (start + PERIOD // 2)
    first = bytes(zigzag >> shift & 0x7f | (0x80 if shift < 56 else 0) for shift in range(0, 63, 7))
    return HEADER + head + names + _framed(columns.replace(PLACEHOLDER, first)) + _end()


def _simulate(port: int, names: list[list[bytes]], epoch: int) -> None:
    """The hosts take their turns evenly. Each batch is sent as soon as its time has passed."""
    columns = block(records=[{
        "kind": "cpu", "start": [1 << 61] + [PERIOD] * (SAMPLES - 1), "duration": [1] * SAMPLES,
        "weight": [PERIOD] * SAMPLES, "thread": [1 + i % 4 for i in range(SAMPLES)],
        "stack": range(1, SAMPLES + 1), "samples": [1] * SAMPLES, "state": [ON_CPU] * SAMPLES}])[8:]
    with Connection(port) as redis:
        for turn in range(HOSTS * (SECONDS + 5) * 1000 * MS // INTERVAL):
            host, start = turn % HOSTS, epoch + turn * INTERVAL // HOSTS
            batch = _batch(host, start, random.choice(names[host % SERVICES]), columns)
            if (early := start + INTERVAL - time.time_ns()) > 0:
                time.sleep(early / 1e9)
            redis.call("XADD", "flametap", "MAXLEN", "~", 20000, "*", "batch", batch)


def _seconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09d}"


def _watch(client: Client, until: float) -> list[float]:
    delays = []
    while (began := time.time()) < until:
        profile = client.ask(get={"last": "1s", "tags": {"host": "host-0"}})["profile"]
        delays.append(1000 * (time.time() - began))
        if profile["losses"]:
            raise RuntimeError(f"the reader fell behind: {profile['notes']}")
        time.sleep(random.uniform(0, 0.1))
    return delays


def _check_total(client: Client, end: int) -> None:
    query = {"from": _seconds(end - 4 * INTERVAL), "to": _seconds(end), "step": "1s"}
    profile = client.ask(get=query)["profile"]
    total = sum(profile["timeline"]["weight"])
    if profile["losses"] or total != HOSTS * 4 * INTERVAL:
        raise RuntimeError(f"the reader has {total} ns of two seconds: {profile['notes']}")


def _run() -> tuple[float, float, float]:
    chance = random.Random(1)
    names = [[_names(service, chance) for _ in range(VARIANTS)] for service in range(SERVICES)]
    one_core = ("taskset", "--cpu-list", max(os.sched_getaffinity(0)), BINARY)
    with (RedisServer() as redis,
          Bridge("--fleet", redis.url, "--history", f"{HISTORY}s", "--memory", "2GB",
                 program=one_core) as reader,
          Client(reader.port) as client):
        hosts = multiprocessing.Process(target=_simulate, args=(redis.port, names, time.time_ns()))
        hosts.start()
        try:
            time.sleep(2)
            began, used = time.time(), cpu_ms(reader.process.pid)
            delays = _watch(client, began + SECONDS)
            percent = (cpu_ms(reader.process.pid) - used) / 10 / (time.time() - began)
            resident = footprint(reader.process.pid, 0.01).megabytes
            _check_total(client, time.time_ns())
        finally:
            hosts.kill()
            hosts.join()
    return max(delays), percent, resident
