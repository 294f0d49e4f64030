"""Each kind of input at any length, always with the same distinct stacks and names."""

import functools
import gzip
import importlib
import platform
import resource
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bridge import Argument, Bridge, flametap
from harness import BINARY, cpu_ms
from holdings import megabytes
from jit_files import MACHINES
from socket_client import BEGIN, END, FRAME, PUSHED, PUSHING, SAMPLE, SocketClient, mark

lz4_frame = importlib.import_module("lz4.frame")

# A round has one sample of each stack. The numbers of its functions go from the leaf to the root.
FUNCTIONS = 64
STACKS = [[leaf, middle, *range(8)] for leaf in range(32, 64) for middle in range(8, 16)]
MILLISECOND = 1_000_000
CODE_SIZE = 0x100


def address(function: int) -> int:
    return 0x7f0000000000 + CODE_SIZE * function


def folded(rounds: int) -> bytes:
    return rounds * "".join(";".join(f"f{each}" for each in stack[::-1]) + " 1\n"
                            for stack in STACKS).encode()


def dtrace(rounds: int) -> bytes:
    return rounds * "".join("\n" + "".join(f"{'':14}app`f{each}+0x8\n" for each in stack)
                            + f"{'':16}1\n" for stack in STACKS).encode()


def perf_script(rounds: int) -> bytes:
    chains = ["".join(f"\t{address(each):x} f{each}+0x8 (/app)\n" for each in stack)
              for stack in STACKS]
    return "".join(f"app 7/8 {100 + tick / 1000:.6f}: {MILLISECOND} cpu-clock:\n{chain}\n"
                   for tick, chain in enumerate(rounds * chains)).encode()


def _varint(number: int) -> bytes:
    return bytes([number & 127 | 128]) + _varint(number >> 7) if number > 127 else bytes([number])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def pprof(rounds: int) -> bytes:
    strings = [b"", b"samples", b"count", *(b"f%d" % each for each in range(FUNCTIONS))]
    samples = b"".join(_field(2, _field(1, bytes(each + 1 for each in stack)) + _field(2, 1))
                       for stack in STACKS)
    code = b"".join(_field(4, _field(1, id) + _field(4, _field(1, id)))
                    + _field(5, _field(1, id) + _field(2, id + 2))
                    for id in range(1, FUNCTIONS + 1))
    return (_field(1, _field(1, 1) + _field(2, 2)) + rounds * samples + code
            + b"".join(_field(6, each) for each in strings))


def _utf16(*texts: str) -> bytes:
    return "".join(text + "\0" for text in texts).encode("utf-16-le")


def _event(kind: int, sequence: int, stack: int, time: int, payload: bytes) -> bytes:
    payload_size = len(payload)
    payload += bytes(-payload_size % 4)
    return struct.pack("<3I2Q2IQ32xI", 76 + len(payload), kind | 1 << 31, sequence, 8, 9, 0, stack,
                       time, payload_size) + payload


def _trace_blocks(rounds: int) -> Iterator[tuple[bytes, bytes]]:
    head = struct.pack("<2H2Q", 20, 0, 0, 0)
    yield b"MetadataBlock", head + b"".join(
        _event(0, 0, 0, 0, struct.pack("<I", kind) + _utf16(provider) + struct.pack("<I", id)
               + _utf16("") + bytes(20))
        for kind, provider, id in ((1, "Microsoft-DotNETCore-SampleProfiler", 0),
                                   (2, "Microsoft-Windows-DotNETRuntime", 143)))
    yield b"EventBlock", head + b"".join(
        _event(2, each + 1, 0, 1, struct.pack("<3Q3I", each + 1, 0, address(each), CODE_SIZE, 0, 8)
               + _utf16("App", f"f{each}", "") + bytes(2)) for each in range(FUNCTIONS))
    stacks = struct.pack("<2I", 1, len(STACKS)) + b"".join(
        struct.pack(f"<I{len(stack)}Q", 8 * len(stack), *(address(each) + 8 for each in stack))
        for stack in STACKS)
    for first in range(FUNCTIONS + 1, FUNCTIONS + 1 + rounds * len(STACKS), len(STACKS)):
        ticks = range(first, first + len(STACKS))
        yield b"StackBlock", stacks
        yield b"EventBlock", head + b"".join(
            _event(1, tick, tick - first + 1, tick * MILLISECOND, b"\2\0\0\0") for tick in ticks)
        yield b"SPBlock", struct.pack("<QIQI", ticks[-1] * MILLISECOND, 1, 9, ticks[-1])


def nettrace(rounds: int) -> bytes:
    """Version 4, with one thread that is in another stack at each tick."""
    def opening(name: bytes, version: int) -> bytes:
        return b"\5\5\1" + struct.pack("<3I", version, version, len(name)) + name + b"\6"

    out = bytearray(b"Nettrace\x14\0\0\0!FastSerialization.1" + opening(b"Trace", 4))
    out += struct.pack("<8H2Q4I", 2024, 2, 4, 29, 0, 0, 0, 0, 0, 10**9, 8, 7, 1, MILLISECOND)
    out += b"\6"
    for name, body in _trace_blocks(rounds):
        out += opening(name, 2) + struct.pack("<I", len(body))
        out += bytes(-len(out) % 4) + body + b"\6"
    return bytes(out + b"\1")


def perf_map(rounds: int) -> bytes:
    """Each function is compiled again and again, at the same address."""
    return rounds * (len(STACKS) // FUNCTIONS) * "".join(
        f"{address(each):x} {CODE_SIZE:x} f{each}\n" for each in range(FUNCTIONS)).encode()


def jitdump(rounds: int) -> bytes:
    machine = MACHINES[platform.machine()]
    out = bytearray(struct.pack("=6I2Q", 0x4A695444, 1, 40, machine, 0, 7, 1, 0))
    for index in range(rounds * len(STACKS)):
        each = index % FUNCTIONS
        body = (struct.pack("=2I4Q", 7, 7, address(each), address(each), 16, index)
                + b"f%d\0" % each + bytes(16))
        out += struct.pack("=2IQ", 0, 16 + len(body), index + 1) + body
    return bytes(out)


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    megabytes: float  # at the peak


def _check(profile: str, samples: int) -> None:
    """Reading less would cost less."""
    counts = [int(line.split()[-1]) for line in profile.splitlines() if "f0;" in line]
    if len(counts) != len(STACKS) or not samples - 1 <= min(counts) <= max(counts) <= samples + 1:
        raise AssertionError(f"not {samples} samples of each stack:\n{profile[:500]}")


def _convert(samples: int, *arguments: Argument) -> Cost:
    # The peak survives exec, so a direct child would report at least this interpreter's size.
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    outcome = flametap("convert", *arguments, program=("/usr/bin/time", "--format=%M", BINARY),
                       env={"ASAN_OPTIONS": "quarantine_size_mb=0"}).expect(0)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    _check(outcome.stdout, samples)
    return Cost(1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime),
                int(outcome.stderr.split()[-1]) / 1024)


# Given a folder and a number of rounds, it prepares an input, and gives what measures its reading.
Kind = Callable[[Path, int], Callable[[], Cost]]


def _file(content: Callable[[int], bytes], pack: Callable[[bytes], bytes] = bytes) -> Kind:
    def prepare(folder: Path, rounds: int) -> Callable[[], Cost]:
        path = folder / f"input-{rounds}"
        path.write_bytes(pack(content(rounds)))
        return lambda: _convert(rounds, path)
    return prepare


def _map(content: Callable[[int], bytes]) -> Kind:
    def prepare(folder: Path, rounds: int) -> Callable[[], Cost]:
        path, addresses = folder / f"map-{rounds}", folder / "addresses"
        path.write_bytes(content(rounds))
        addresses.write_text("".join(";".join(f"{address(each) + 8:#x}" for each in stack[::-1])
                                     + " 1\n" for stack in STACKS))
        return lambda: _convert(1, addresses, "--map", path)
    return prepare


def _recording(folder: Path, rounds: int) -> Callable[[], Cost]:
    path = folder / f"{rounds}.flametap"
    flametap("convert", "-", "-o", path, stdin=perf_script(rounds)).expect(0)
    return lambda: _convert(rounds, path)


def _push(folder: Path, rounds: int) -> Cost:
    """The bridge's cost for one transaction a round, and for the profile of them all."""
    names = [mark(FRAME, 0, b"f%d" % each) for each in range(FUNCTIONS)]
    with (Bridge("--socket", folder / "socket", env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
          as bridge, SocketClient(folder / "socket") as client):
        client.ask(hello=PUSHING)
        began = cpu_ms(bridge.process.pid)
        for key in range(1, rounds + 1):
            client.mark(*names, mark(BEGIN, key, bytes(32) + b"job", flags=1),
                        *(mark(SAMPLE, MILLISECOND, struct.pack(f"<{len(stack)}H", *stack))
                          for stack in STACKS), mark(END, key), mark(PUSHED, 0))
        client.export(client.transact("last"))
        _check(bridge.answer("/v1/profile", kind="cpu", rate=1000, last="5m").text, rounds)
        return Cost(cpu_ms(bridge.process.pid) - began, megabytes(bridge.process.pid, "VmHWM"))


KINDS: dict[str, Kind] = {
    "folded stacks": _file(folded),
    "folded stacks, gzip": _file(folded, functools.partial(gzip.compress, compresslevel=1)),
    "folded stacks, LZ4 of UTF-16": _file(
        folded, lambda text: bytes(lz4_frame.compress(text.decode().encode("utf-16")))),
    "perf script": _file(perf_script),
    "DTrace": _file(dtrace),
    "nettrace": _file(nettrace),
    "perf map": _map(perf_map),
    "jitdump": _map(jitdump),
    "pprof": _file(pprof),
    "pprof, gzip": _file(pprof, functools.partial(gzip.compress, compresslevel=1)),
    "recording": _recording,
    "an SDK's marks": lambda folder, rounds: lambda: _push(folder, rounds),
}

# The bytes that these may hold for each sample. The others hold none.
HELD = {"an SDK's marks": 60}  # They are a bridge's history, which has its own limits.
