"""Opens each output format with its real reader, and gives back what that reader saw."""

import base64
import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from browser import Page
from harness import ROOT, TIMEOUT, missing
from stacks import Stack, Stacks

SPEEDSCOPE = ROOT / ".tools/speedscope/node_modules/speedscope/dist/release/index.html"
SVG = "{http://www.w3.org/2000/svg}"

Message = dict[str, list[Any]]


def _run(*command: str | Path, data: bytes = b"", **options: Any) -> str:
    if not shutil.which(command[0]):
        raise missing(str(command[0]))
    done = subprocess.run(command, input=data, capture_output=True, timeout=2 * TIMEOUT, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return str(done.stdout.decode())


@dataclass(frozen=True)
class Sample:
    stack: Stack
    values: list[int]
    labels: dict[str, str]


@dataclass(frozen=True)
class Labelled:
    """What pprof and OTLP have in common."""

    types: list[str]  # as in cpu/nanoseconds
    samples: list[Sample]
    places: set[tuple[str, str, int]]  # function, file and line

    def stacks(self, column: int = 0, /, **labels: str) -> Stacks:
        return Stacks((sample.stack, sample.values[column]) for sample in self.samples
                      if labels.items() <= sample.labels.items())


def pprof(source: Path | str, folder: Path) -> Labelled:
    """Through `go tool pprof`, which saves what it fetches from a URL in `folder`."""
    text = _run("go", "tool", "pprof", "-raw", source,
                env={**os.environ, "PPROF_TMPDIR": str(folder)})
    _, samples, locations, _ = re.split(r"^(?:Samples:|Locations|Mappings)\n", text, flags=re.M)
    places = {number: (name, file, int(line)) for number, name, file, line in re.findall(
        r"^ *(\d+): 0x0 M=\d+ (.*) (\S*?):(\d+)(?::0)? s=0", locations, re.M)}
    types, *lines = samples.splitlines()
    found: list[Sample] = []
    for line in lines:
        if row := re.fullmatch(r"([ \d]+): ([ \d]*)", line):
            found.append(Sample(tuple(places[each][0] for each in reversed(row[2].split())),
                                [int(value) for value in row[1].split()], {}))
        else:
            found[-1].labels.update(re.findall(r"(\S+?):\[(.*?)\](?= \S+?:\[|$)", line.strip()))
    return Labelled(types.split(), found, set(places.values()))


def _parse_text_format(text: str) -> Message:
    path: list[Message] = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            path.pop()
        elif line.endswith("{"):
            path.append(defaultdict(list))
            path[-2][line[:-2]].append(path[-1])
        else:
            name, value = line.split(": ", 1)
            assert not name.isdigit(), f"the schema has no field {name}"
            path[-1][name].append(value[1:-1].encode().decode("unicode_escape").encode("latin-1")
                                  if value[0] == '"' else int(value))
    return path[0]


def _decode_otlp(data: bytes) -> Message:
    """OTLP_SCHEMA may name a checkout of opentelemetry-proto, to use in place of our schema."""
    folder, message, file = ROOT / "proto", "otlp.Request", "otlp.proto"
    if published := os.environ.get("OTLP_SCHEMA"):
        package = "opentelemetry.proto.collector.profiles.v1development"
        folder, message = Path(published), f"{package}.ExportProfilesServiceRequest"
        file = f"{package.replace('.', '/')}/profiles_service.proto"
    return _parse_text_format(_run("protoc", f"--decode={message}", file, data=data, cwd=folder))


def _one(message: Message, name: str, default: Any = 0) -> Any:
    return message.get(name, [default])[0]


def _attribute(message: Message) -> str:
    value = _one(message, "value")
    return str(_one(value, "string_value", b"").decode() or _one(value, "int_value"))


def otlp(data: bytes) -> Labelled:
    """Through `protoc --decode`. A sample's labels include its link and its resource's."""
    request = _decode_otlp(data)
    tables = _one(request, "dictionary")
    strings = [each.decode() for each in tables["string_table"]]
    for name, table in tables.items():
        zero = {"string_table": b"",
                "link_table": {"trace_id": [bytes(16)], "span_id": [bytes(8)]}}.get(name, {})
        assert table[0] == zero, f"entry 0 of {name} is {table[0]}"
        assert len({repr(each) for each in table}) == len(table), f"{name} has duplicates"
    assert len(tables) == 7, f"a table is missing: {list(tables)}"

    def place(index: int) -> tuple[str, str, int]:
        line = _one(tables["location_table"][index], "lines")
        function = tables["function_table"][_one(line, "function_index")]
        return (strings[_one(function, "name_strindex")],
                strings[_one(function, "filename_strindex")], _one(line, "line"))

    types, samples = set(), []
    for resource in request["resource_profiles"]:
        common = {_one(each, "key").decode(): _attribute(each)
                  for each in _one(resource, "resource")["attributes"]}
        profile = _one(_one(resource, "scope_profiles"), "profiles")
        types.add("/".join(strings[_one(_one(profile, "sample_type"), f"{part}_strindex")]
                           for part in ("type", "unit")))
        for sample in profile["samples"]:
            attributes = [tables["attribute_table"][each] for each in sample["attribute_indices"]]
            labels = {strings[_one(each, "key_strindex")]: _attribute(each) for each in attributes}
            assert len(labels) == len(attributes), "a sample has one key twice"
            if index := _one(sample, "link_index"):
                labels |= {name: ids[0].hex() for name, ids in tables["link_table"][index].items()}
            stack = tables["stack_table"][_one(sample, "stack_index")]["location_indices"]
            samples.append(Sample(tuple(place(each)[0] for each in reversed(stack)),
                                  sample["values"], common | labels))
    return Labelled(sorted(types), samples,
                    {place(index) for index in range(1, len(tables["location_table"]))})


@dataclass(frozen=True)
class Graph:
    heading: str
    total: int
    nodes: dict[str, tuple[int, int]]  # the self and total counts, by the name that is drawn
    edges: dict[tuple[str, str], tuple[int, bool]]  # the count, and whether it is dashed


def dot(data: bytes) -> Graph:
    """As Graphviz lays it out."""
    graph = json.loads(_run("dot", "-Tjson", data=data))
    drawing = ElementTree.fromstring(_run("dot", "-Tsvg", data=data))
    texts = {group.findtext(f"{SVG}title"):
             [text.text or "" for text in group.findall(f"{SVG}text")]
             for group in drawing.iter(f"{SVG}g")}
    nodes = graph.get("objects", [])
    names = [texts[node["name"]][0].replace("\xa0", " ") for node in nodes]
    return Graph("\n".join(texts["profile"]), int(graph["total"]),
                 {name: (int(node["self"]), int(node["total"]))
                  for name, node in zip(names, nodes)},
                 {(names[edge["tail"]], names[edge["head"]]):
                  (int(edge["total"]), edge.get("style") == "dashed")
                  for edge in graph.get("edges", [])})


def flame_graph(page: Page, path: Path) -> Stacks:
    """Opens it, and gives the counts that its boxes add up to."""
    page.open(path.as_uri())
    page.wait(f"location.href == {json.dumps(path.as_uri())} && !!document.querySelector('input')")
    boxes = page.run("""[...document.querySelectorAll("#boxes > svg")].map(box =>
        [box.y.baseVal.value, box.querySelector("title").textContent, +box.dataset.count])""")
    rows: list[tuple[Stack, float]] = []
    above: list[tuple[float, Stack]] = [(boxes[0][0], ())]
    for y, title, count in boxes[1:]:
        while above[-1][0] >= y:
            above.pop()
        caller = above[-1][1]
        above.append((y, (*caller, title.split("\n")[0])))
        rows += [(above[-1][1], count), (caller, -count)]
    return Stacks(row for row in Stacks([((), boxes[0][2]), *rows]).weights.items() if row[1])


def speedscope(page: Page, path: Path) -> dict[str, str]:
    """The total of each function in its Sandwich view, as shown."""
    if not SPEEDSCOPE.exists():
        raise missing("speedscope")
    loader = path.with_name(f"{path.name}.js")
    loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, "
                      f"'{base64.b64encode(path.read_bytes()).decode()}')")
    page.open(f"{SPEEDSCOPE.as_uri()}?{path.name}#localProfilePath={loader}&view=sandwich")
    rows = page.wait(f"""location.search == "?{path.name}" && (rows => rows.length && rows)(
        [...document.querySelectorAll("tr:has(td)")].map(row => [...row.cells].map(cell =>
            cell.textContent)))""")
    return {name: total.split(" (")[0] for total, _, name in rows}
