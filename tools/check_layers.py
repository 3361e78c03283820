"""Checks that each folder of src/tarn uses only the rows above its own (docs/architecture.md)."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROWS = [
    ["base"],
    ["model", "store"],
    ["serde"],
    ["record", "rpc", "rocks", "textio"],
    ["stream"],
    ["meta", "client"],
    ["log", "lake", "loadgen"],
    ["kv", "iceberg", "paimon"],
    ["tiering", "scan", "cluster", "backup"],
    ["tables", "transfer"],
    ["service", "net"],
    ["sql"],
    ["frontend/fluss", "frontend/http"],
    ["node"],
    ["offline"],
    ["cli"],
]
MODULES = [module for row in ROWS for module in row]

# Narrower than their rows: the client ships without the server's libraries, a lake format knows
# nothing of the log, connections know nothing of tables, and writers and readers of rows know no
# protocol.
FORMAT_USES = {"base", "model", "store", "serde", "record", "lake"}
STREAM_USES = {"base", "model", "record"}
CLIENT_USES = STREAM_USES | {"rpc", "stream"}
ONLY = {
    "stream": STREAM_USES,
    "client": CLIENT_USES,
    "loadgen": CLIENT_USES | {"client"},
    "iceberg": FORMAT_USES,
    "paimon": FORMAT_USES,
    "net": {"base", "model", "rpc"},
}

# Headers that a module may not reach even through other headers.
STORAGE = r"^tarn/(log|kv|tiering)/"
CLIENT = r"^tarn/client/|^fluss\.hpp$"
UNREACHABLE = {
    "transfer": re.compile(rf"^tarn/rpc/|{CLIENT}"),
    "service": re.compile(rf"\.pb\.h$|^google/protobuf/|^httplib\.h$|^tarn/rpc/|{CLIENT}"),
    "frontend/fluss": re.compile(rf"{STORAGE}|{CLIENT}"),
    "frontend/http": re.compile(rf"{STORAGE}|{CLIENT}"),
}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
LINKED = re.compile(r"USES((?:\s+[a-z][a-z_]*\b)+)")


def module_of(path: str) -> str | None:
    """Of a path below src/tarn."""
    return next((module for module in MODULES if path.startswith(module + "/")), None)


def allowed(module: str) -> set[str]:
    above: set[str] = set()
    for row in ROWS:
        if module in row:
            break
        above.update(row)
    return ONLY.get(module, above) | {module}


@cache
def includes(path: Path) -> list[str]:
    return INCLUDE.findall(path.read_text()) if path.is_file() else []


def used_by(path: Path) -> set[str]:
    if path.name == "CMakeLists.txt":
        linked = {name for names in LINKED.findall(path.read_text()) for name in names.split()}
        return {"rpc" if name == "messages" else name.replace("_", "/") for name in linked}
    own = [name for name in includes(path) if name.startswith(("tarn/", "../"))]
    used = {module_of(name.removeprefix("tarn/")) or name for name in own}
    return used | ({"client"} if "fluss.hpp" in includes(path) else set())


def reached_by(path: Path, sources: Path) -> set[str]:
    reached: set[str] = set()
    waiting = list(includes(path))
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += includes(sources / name)
    return reached


def problems(root: Path) -> Iterator[str]:
    sources = root / "src"
    for path in sorted(path for path in (sources / "tarn").rglob("*") if path.is_file()):
        shown = path.relative_to(root)
        module = module_of(path.relative_to(sources / "tarn").as_posix())
        if module is None:
            yield f"{shown} is in no row of the layers"
            continue
        for other in sorted(used_by(path) - allowed(module)):
            yield f"{shown} uses {other}, which {module} may not"
        if pattern := UNREACHABLE.get(module):
            for name in sorted(filter(pattern.search, reached_by(path, sources)))[:1]:
                yield f"{shown} reaches {name}, which {module} may not"
    for path in sorted(root.glob("include/**/*.hpp")):
        if any(name.startswith(("tarn/", "../")) for name in includes(path)):
            yield f"{path.relative_to(root)} is public, but includes a private header"


if __name__ == "__main__":
    found = list(problems(Path(__file__).resolve().parent.parent))
    sys.exit("\n".join(found) or 0)
