"""The rules by which Sentry's Relay takes or refuses profiles, for want of a Sentry to test with.

Each check raises Refused, or returns what Sentry would show of what Relay keeps."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile, pairwise
from typing import Any

from stacks import Stacks

MAX_BYTES = 50 << 20
LONGEST_PROFILE_NS = 30 * 10**9
LONGEST_CHUNK_SECONDS = 66
FRAME_TYPES = {"function": str, "module": str, "filename": str, "abs_path": str, "lineno": int,
               "in_app": bool}


class Refused(AssertionError):
    pass


@dataclass
class Kept:
    document: Any
    samples: list[Any]  # but for idle ones, and each thread's last, which only gives a time
    dropped: int  # because each was alone on its thread
    seconds: float  # each sample lasts until the next of its thread

    @property
    def stacks(self) -> Stacks:
        """Each sample counts once."""
        profile = self.document["profile"]
        return Stacks((tuple(profile["frames"][frame]["function"]
                             for frame in reversed(profile["stacks"][sample["stack_id"]])), 1)
                      for sample in self.samples)


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise Refused(rule)


def _parse(payload: bytes | str) -> Any:
    _require(len(payload) <= MAX_BYTES, "it is over 50 MiB")
    try:
        return json.loads(payload.decode() if isinstance(payload, bytes) else payload)
    except ValueError as error:
        raise Refused(f"it is not JSON in UTF-8: {error}") from None


def _text(document: Any, path: str, pattern: str = ".+") -> str:
    for name in path.split("."):
        _require(isinstance(document, dict) and name in document, f"{path} is missing")
        document = document[name]
    _require(isinstance(document, str) and re.fullmatch(pattern, document),
             f"{path} is {document!r}")
    return str(document)


def _id(document: Any, path: str) -> str:
    return _text(document, path, "(?!0{32})[0-9a-f]{32}")


def _time(sample: Any) -> float:
    if "elapsed_since_start_ns" in sample:
        return int(_text(sample, "elapsed_since_start_ns", r"\d+")) / 1e9
    _require(type(sample.get("timestamp")) in (int, float), "a timestamp is no number")
    return float(sample["timestamp"])


def _keep(document: Any) -> Kept:
    profile = document.get("profile", {})
    samples, stacks, frames = (profile.get(name) for name in ("samples", "stacks", "frames"))
    _require(samples and stacks and frames, "it lacks samples, stacks or frames")
    for frame in frames:
        _require(frame.get("function") or frame.get("filename"), "a frame has no name")
        _require(all(type(frame[key]) is FRAME_TYPES[key] for key in frame.keys() & FRAME_TYPES),
                 f"a frame has a field of the wrong type: {frame}")
    _require(all(0 <= frame < len(frames) for stack in stacks for frame in stack),
             "a stack has a frame that is not there")
    _require(all(0 <= sample["stack_id"] < len(stacks) for sample in samples),
             "a sample has a stack that is not there")

    def is_idle(sample: Any) -> bool:
        return not stacks[sample["stack_id"]]

    threads = defaultdict(list)
    for sample in samples:
        threads[_text(sample, "thread_id")].append(sample)
    kept = Kept(document, [], 0, 0)
    for thread in threads.values():
        if document["version"] == "1":
            thread = list(dropwhile(is_idle, reversed(thread)))[::-1]
        if sum(not is_idle(sample) for sample in thread) == 1:
            kept.dropped += 1
            continue
        for sample, following in pairwise(thread):
            if not is_idle(sample):
                kept.samples.append(sample)
                kept.seconds += _time(following) - _time(sample)
    _require(kept.samples, "no thread has two samples")
    kept.samples.sort(key=_time)
    return kept


def check_v1(payload: bytes | str) -> Kept:
    document = _parse(payload)
    _text(document, "version", "1")
    for path in ("event_id", "transaction.id", "transaction.trace_id"):
        _id(document, path)
    for path in ("platform", "release", "device.architecture", "os.name", "os.version",
                 "transaction.name"):
        _text(document, path)
    _text(document, "transaction.active_thread_id", r"\d+")
    datetime.fromisoformat(
        _text(document, "timestamp", r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"))
    kept = _keep(document)
    times = []
    for sample in document["profile"]["samples"]:
        _text(sample, "thread_id", r"\d+")
        times.append(int(_text(sample, "elapsed_since_start_ns", r"\d+")))
    _require(times == sorted(times), "its samples are out of order")
    _require(times[-1] <= LONGEST_PROFILE_NS, "it is longer than 30 s")
    return kept


def check_chunk(payload: bytes | str) -> Kept:
    document = _parse(payload)
    _text(document, "version", "2")
    for path in ("profiler_id", "chunk_id"):
        _id(document, path)
    for path in ("platform", "release", "client_sdk.name", "client_sdk.version"):
        _text(document, path)
    kept = _keep(document)
    times = [sample.get("timestamp") for sample in document["profile"]["samples"]]
    _require(max(times) - min(times) <= LONGEST_CHUNK_SECONDS, "it is longer than 66 s")
    return kept


def check_envelope(envelope: bytes) -> list[Kept]:
    """Its profiles and chunks."""
    header, _, rest = envelope.partition(b"\n")
    _require(isinstance(_parse(header), dict), "the envelope has no header")
    items = []
    while rest:
        line, _, rest = rest.partition(b"\n")
        item = _parse(line)
        length = item.get("length", len(rest.partition(b"\n")[0]))
        _require(length <= len(rest) and rest[length:length + 1] in (b"", b"\n"),
                 "an item's length is wrong")
        items.append((_text(item, "type"), item, rest[:length]))
        rest = rest[length + 1:]
    types = Counter(kind for kind, _, _ in items)
    _require(types["profile"] <= min(types["transaction"], 1),
             "a version 1 profile must be the only one, and come with its transaction")
    found = []
    for kind, item, payload in items:
        if kind == "profile":
            found.append(check_v1(payload))
        elif kind == "profile_chunk":
            found.append(check_chunk(payload))
            _require(item.get("platform") == found[-1].document["platform"],
                     "the item's header does not give the chunk's platform")
    return found
