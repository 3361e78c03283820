"""Runs clang's static analyzer on the product's units, unless the same input has passed before.

Usage: analyze.py TOOLCHAIN CACHE_DIRECTORY [MODULE...]
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidy import BUILD, Linter

GROUPS = ["core", "cplusplus", "deadcode", "nullability", "security", "unix"]
# An eighth of the default steps for each function. Most of the rest go into the standard library.
LIMITS = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=30000"]
# Reports that come from how the analyzer models the libraries.
FALSE_ALARMS = [
    # It destroys a Result that is passed by value twice: in the callee and in the caller.
    r"/arrow/status\.h:.* Use of memory after it is released",
    # It loses track of what a smart pointer or a std::function owns.
    r"Potential (memory leak|leak of memory pointed to by field '_M_(pi|head_impl)')",
    # It does not know how few digits a float has.
    r"/fmt/format\.h:.*security\.ArrayBound",
]


class Analyzer(Linter):
    def __init__(self, toolchain: Path, cache: Path) -> None:
        super().__init__(toolchain, cache)
        checks = ",".join(f"clang-analyzer-{group}.*" for group in GROUPS)
        self.tidy += [f"--checks=-*,{checks}", *(f"--extra-arg={flag}" for flag in LIMITS)]

    def analyze(self, source: Path, command: list[str]) -> subprocess.CompletedProcess[str]:
        """The analyzer skips included files, unless the main one has UnifiedSource in its name."""
        text = source.read_text() if source.parent.name == "Unity" else f'#include "{source}"\n'
        with tempfile.NamedTemporaryFile("w", prefix="UnifiedSource", suffix=".cc") as unit:
            unit.write(text)
            unit.flush()
            flags = [*command[1 : command.index("-o")], f"-iquote{source.parent}"]
            tool = [word for word in self.tidy if not word.startswith("-p=")]
            return subprocess.run(
                [*tool, unit.name, "--", *flags], cwd=BUILD, capture_output=True, text=True
            )

    def sees_a_planted_fault(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder) / "planted.cc"
            source.write_text("int F(int n) { int* p = nullptr; return n > 1 ? *p : 0; }\n")
            return "core.NullDereference" in self.analyze(source, ["c++", "-o"]).stdout

    def run(self, unit: dict[str, str]) -> subprocess.CompletedProcess[str]:
        done = self.analyze(Path(unit["file"]), shlex.split(unit["command"]))
        reports = [line for line in done.stdout.splitlines() if " error: " in line]
        is_false = re.compile("|".join(FALSE_ALARMS)).search
        if done.returncode == 1 and reports and all(map(is_false, reports)):
            done.returncode = 0
        return done


def main() -> int:
    analyzer = Analyzer(Path(sys.argv[1]), Path(sys.argv[2]))
    analyzer.cache.mkdir(parents=True, exist_ok=True)
    if not analyzer.sees_a_planted_fault():
        sys.exit("the analyzer missed a fault in an included file, so it would not see our code")
    wanted = re.compile(
        rf"src/tarn/({'|'.join(sys.argv[3:]) or '[a-z]+'})/(?!.*(_test\.dir|\.pb\.))"
    )
    units = json.loads((BUILD / "compile_commands.json").read_text())
    units = [unit for unit in units if wanted.search(unit["output"])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(analyzer.check, units))
    print(f"analyzer: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
