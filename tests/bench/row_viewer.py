"""The viewer on a large profile, against speedscope in the same browser; and on a live stream."""

import collections
import contextlib
import functools
import gzip
import http.server
import json
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridge import TOKEN, Bridge, Running
from browser import Browser, Page
from browser_recordings import Target, recording
from harness import ROOT, Service
from programs import FOLDER, say
from table import Figure
from windows import repeating

SAMPLES = 1_000_000
STACKS = 100_000
FUNCTIONS = 5_000
VIEWERS = 50
MOST_RUNS = 3
WARM_UP_SECONDS = 15
STREAM_SECONDS = 15
CROWD_SECONDS = 4

PEER = ROOT / ".tools/speedscope"
RECORDING = FOLDER / "viewer.flametap"
EXPORTED = FOLDER / "viewer.speedscope.json"

# speedscope draws with WebGL, which a machine with no graphics card has only in software.
WEBGL = "--enable-unsafe-swiftshader"

# Resolves to the milliseconds from the navigation to the frame after the condition first holds.
FIRST_PICTURE = """new Promise(resolve => (function look() {
    if (%s) requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    else setTimeout(look, 5);
})())"""

# Reading a pixel back makes the canvas finish what it has been told to draw.
REDRAWS = """import("./main.js").then(async ({app}) => {
    const times = [];
    for (let i = 0; i < 40; i++) {
        await new Promise(requestAnimationFrame);
        const began = performance.now();
        app.render();
        document.querySelector("#flame canvas").getContext("2d").getImageData(0, 0, 1, 1);
        times.push(performance.now() - began);
    }
    return times.sort((a, b) => a - b);
})"""

# The page's own connection and feeds, many times over. Each reports its range and its weight.
MANY_VIEWERS = """(async () => {
    const [{Connection}, {Targets}, feeds, {decodeState}] = await Promise.all(
        ["wire/connection", "model/targets", "model/feeds", "model/state"].map(
            name => import(`./${name}.js`)));
    window.pictures = [];
    for (let i = 0; i < %d; i++) {
        const connection = new Connection("%s", () => {});
        const source = {connection, targets: new Targets(connection),
                        signal: new AbortController().signal};
        const state = decodeState("window=300");
        feeds.feedPicture(source, state, picture => pictures[i] = picture);
        feeds.feedActivity(source, state, () => {});
        feeds.feedTransactions(source, state, () => {});
    }
})()"""


def measure(runs: int) -> list[Figure]:
    runs = min(runs, MOST_RUNS)
    _prepare()
    with Browser(WEBGL) as browser, _serve_peer() as peer_url:
        ours = [_ours(browser) for _ in range(runs)]
        peer = [_peer(browser, peer_url) for _ in range(runs)]
        with Service() as service, Bridge("--pid", service.pid, "--requests") as bridge:
            delays = _delays(browser, bridge, service, runs)
            with _busy(service):
                growth = _memory_growth(browser, bridge)
                lost = _lost_by_many(browser, bridge)
    files = [path for path in (ROOT / "bridge/viewer").rglob("*")
             if path.suffix in (".html", ".css", ".js", ".svg")]
    size = sum(len(gzip.compress(path.read_bytes())) for path in files) / 1000
    return [
        Figure("Viewer, a million samples: first picture", "ms", [each[0] for each in ours],
               goal="1 s", peer=peer, peer_name="speedscope"),
        Figure("Viewer: the same with the start of `view`", "ms", [each[1] for each in ours],
               goal="1 s", peer=peer, peer_name="speedscope"),
        Figure("Viewer: a redraw", "ms", [each[2] for each in ours], goal="16 ms"),
        Figure("Viewer: from new work to its showing", "ms", delays, goal="1 s"),
        Figure("Viewer: the page in gzip", "KB", [size], goal="150 KB"),
        Figure(f"Viewer: heap growth in {STREAM_SECONDS} s of streaming", "KB", [growth], goal="0"),
        Figure(f"Viewer: time lost to any of {VIEWERS} viewers", "ms", [lost], goal="0"),
    ]


def _prepare() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    samples = _large_profile()
    target = Target(1, {"service": "large"}, {1: "worker"})
    target.run_each(samples)
    RECORDING.write_bytes(recording(target))
    EXPORTED.write_text(json.dumps(_summed_for_peer(samples)))


def _summed_for_peer(samples: list[str]) -> Any:
    """The peer gets its own format with equal stacks summed, a tenth of the rows that we read."""
    counts = collections.Counter(samples)
    numbers: dict[str, int] = {}
    stacks = [[numbers.setdefault(name, len(numbers)) for name in stack.split(";")]
              for stack in counts]
    profile = {"type": "sampled", "name": "large", "unit": "milliseconds", "startValue": 0,
               "endValue": len(samples), "weights": list(counts.values()), "samples": stacks}
    return {"$schema": "https://www.speedscope.app/file-format-schema.json", "name": "large",
            "shared": {"frames": [{"name": name} for name in numbers]}, "profiles": [profile]}


def _large_profile() -> list[str]:
    """Each stack branches off an earlier one. All are sampled, and some far more than others."""
    chance = random.Random(1)
    names = [f"Shop.Area{i % 40}.Type{i % 400}.Method{i}" for i in range(FUNCTIONS)]
    stacks = [tuple(names[:8])]
    known = set(stacks)
    while len(stacks) < STACKS:
        trunk = chance.choice(stacks)
        stack = (*trunk[:max(len(trunk) - chance.randrange(4), 1)],
                 *chance.choices(names, k=chance.randint(1, 4)))
        if stack not in known:
            known.add(stack)
            stacks.append(stack)

    folded = [";".join(stack) for stack in stacks]
    weights = [1 / (rank + 100) for rank in range(STACKS)]
    samples = folded + chance.choices(folded, weights, k=SAMPLES - STACKS)
    chance.shuffle(samples)
    return samples


def _ours(browser: Browser) -> tuple[float, float, float]:
    with Page(browser) as page:
        began = time.monotonic()
        with Running("view", RECORDING, env={"FLAMETAP_TOKEN": TOKEN}) as view:
            url = view.wait_for_output(r"^listening on (\S+)\n")[1]
            start = 1000 * (time.monotonic() - began)
            page.open(f"{url}#token={TOKEN}")
            first = page.wait(FIRST_PICTURE % 'document.querySelector("#function-table td")')
            if "16.7 min" not in page.text("#summary") or page.text("#notes"):
                raise RuntimeError(f"the page does not show all samples: {page.text('body')}")
            redraws = page.run(REDRAWS)
    return first, start + first, redraws[len(redraws) // 2]


def _peer(browser: Browser, url: str) -> float:
    with Page(browser) as page:
        page.open(url)
        return float(page.wait(FIRST_PICTURE % 'document.title.includes(" - speedscope")'))


@contextlib.contextmanager
def _serve_peer() -> Iterator[str]:
    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            return str(EXPORTED) if path == "/profile.json" else super().translate_path(path)

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    release = Path(PEER, "node_modules/speedscope/dist/release")
    handler = functools.partial(Handler, directory=str(release))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/index.html#profileURL=/profile.json"
        server.shutdown()


def _busy(service: Service) -> contextlib.AbstractContextManager[None]:
    return repeating(lambda: service.get(f"/deep?frames={random.randrange(1, 10)}&ms=10"), 0.01)


def _delays(browser: Browser, bridge: Bridge, service: Service, runs: int) -> list[float]:
    """From asking for a function that has never run, until the page has drawn it."""
    def delay(name: str) -> float:
        began = time.monotonic()
        service.get(f"/dynamic?ms=50&name={name}")
        page.run(FIRST_PICTURE % f'document.body.textContent.includes("{name}")')
        return 1000 * (time.monotonic() - began)

    with Page(browser) as page:
        page.open(f"{bridge.url}#token={TOKEN}&search=Newcomer")
        page.wait_for_text("#status", "Live")
        return [delay(f"Newcomer{run}") for run in range(runs)]


def _memory_growth(browser: Browser, bridge: Bridge) -> float:
    """From when the page is compiled and its dictionary holds the usual stacks."""
    def heap_after(seconds: float) -> float:
        time.sleep(seconds)
        page.call("HeapProfiler.collectGarbage")
        usage = page.call("Runtime.getHeapUsage")
        return float(usage["usedSize"] + usage.get("backingStorageSize", 0)) / 1000

    with Page(browser) as page:
        page.open(f"{bridge.url}#token={TOKEN}&window=5")
        page.wait_for_text("#function-table", "Recurse")
        before = heap_after(WARM_UP_SECONDS)
        after = heap_after(STREAM_SECONDS)
    say(f"the page's heap went from {before:.0f} KB to {after:.0f} KB")
    return after - before


def _lost_by_many(browser: Browser, bridge: Bridge) -> float:
    """The most that any viewer's sum differs from the bridge's own for the same time."""
    with Page(browser) as page:
        page.open(f"{bridge.url}#token={TOKEN}")
        page.wait_for_text("#status", "Live")
        page.run(MANY_VIEWERS % (VIEWERS - 1, TOKEN))
        page.wait(f"pictures.filter(Boolean).length === {VIEWERS - 1}")
        time.sleep(CROWD_SECONDS)
        seen = page.run("pictures.map(({range, weight}) => [range.start, range.end, weight])")
    # What the rings lost is missing from both sums alike.
    if losses := set(bridge.targets()[0]["losses"]) - {"lost_records", "full_rings"}:
        raise RuntimeError(f"the bridge lost data: {losses}")

    def difference(start: float, end: float, weight: float) -> float:
        times = {"from": f"{start / 1000:.3f}", "to": f"{end / 1000:.3f}"}
        return abs(bridge.profile(**times).total - round(weight / 1e6))
    return max(difference(*each) for each in seen)
