"""Packs a built tarn with the libraries that it loads, and their licences."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# These are compiled into the program, so no library shows them.
HEADER_ONLY = ["asio", "cli11", "cpp-httplib", "flatbuffers", "nlohmann_json"]

# Libraries were given the toolchain's place when it was installed. By what followed it, this is
# where a system has the same thing. Any other such path is made to lead nowhere.
SYSTEM_PATHS = {
    b"/ssl/cacert.pem": b"/etc/ssl/certs/ca-certificates.crt",
    b"/ssl/cert.pem": b"/etc/ssl/cert.pem",
    b"/ssl/certs": b"/etc/ssl/certs",
    b"/share/terminfo": b"/usr/share/terminfo",
}
NOWHERE = b"/dev/null"

type Record = dict[str, Any]


def libraries_of(program: Path, toolchain: Path) -> dict[str, Path]:
    """By the name that they are loaded by. The C library is left to the system."""
    listed = subprocess.check_output(["ldd", program], text=True)
    if "not found" in listed:
        sys.exit(f"{program} lacks libraries:\n{listed}")
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (\S+)", listed)}
    return {name: path for name, path in found.items() if path.is_relative_to(toolchain)}


def relocate(file: Path, toolchain: Path, library_path: bytes) -> None:
    """Rewrites the toolchain's paths in place. A C string may end early, but not move."""
    prefix = bytes(toolchain)

    def moved(text: re.Match[bytes]) -> bytes:
        rest = text[1]
        is_search_path = rest == b"/lib" or rest.startswith(b"/lib:")
        path = library_path if is_search_path else SYSTEM_PATHS.get(rest)
        path = path or NOWHERE + rest.replace(prefix, NOWHERE)
        if len(path) > len(text[0]):
            sys.exit(f"{path.decode()} does not fit in {file.name}; set a longer TARN_CACHE")
        return path.ljust(len(text[0]), b"\0")

    file.write_bytes(re.sub(re.escape(prefix) + rb"([^\0]*)", moved, file.read_bytes()))


def packages_of(files: set[Path], toolchain: Path) -> list[Record]:
    records = [json.loads(path.read_text()) for path in sorted(toolchain.glob("conda-meta/*.json"))]
    wanted = {str(file.relative_to(toolchain)) for file in files}
    used = [r for r in records if r["name"] in HEADER_ONLY or wanted & set(r["files"])]
    if unowned := wanted - {file for record in used for file in record["files"]}:
        sys.exit(f"no package has {sorted(unowned)}")
    return used


def copy_licences(packages: list[Record], toolchain: Path, target: Path) -> None:
    index = [
        "Tarn's libraries, as conda-forge builds them. Each folder has the licence and the recipe,",
        "which says where the source is. They are loaded from lib/, where they can be replaced.",
        "",
    ]
    for package in packages:
        name, info = package["name"], Path(package["extracted_package_dir"], "info")
        if not info.is_dir():
            sys.exit(f"{info} is gone; delete {toolchain} to have it installed again")
        # A package that has no text of its own installs it, or leaves it to its parent's recipe.
        texts = [path for path in (info / "licenses").rglob("*") if path.is_file()]
        texts += [toolchain / file for file in package["files"] if "share/licenses/" in file]
        texts = texts or [*info.glob("LICENSE*"), *info.glob("recipe/**/LICENSE*")]
        if not texts:
            sys.exit(f"{name} has no licence text")
        recipes = [*info.glob("recipe/meta.yaml"), *info.glob("recipe/rendered_recipe.yaml")]
        (target / name).mkdir(parents=True)
        for number, text in enumerate(texts + recipes):
            taken = (target / name / text.name).exists()
            shutil.copyfile(text, target / name / (f"{number}-{text.name}" if taken else text.name))
        index.append(f"{name} {package['version']}: {package['license']}")
    (target / "README.txt").write_text("\n".join(index) + "\n")


def assemble(program: Path, toolchain: Path, top: Path) -> None:
    libraries = libraries_of(program, toolchain)
    copies = {top / "lib" / name: path for name, path in libraries.items()}
    for copy, source in (copies | {top / "bin" / "tarn": program}).items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        copy.chmod(0o755)
        if source == program or b".debug_info" in copy.read_bytes():
            subprocess.run(["strip", "--strip-debug", copy], check=True)
        relocate(copy, toolchain, b"$ORIGIN/../lib")
    copy_licences(packages_of(set(libraries.values()), toolchain), toolchain, top / "licenses")
    for name in ("README.md", "LICENSE"):
        shutil.copyfile(ROOT / name, top / name)
    for name in ("docs", "examples"):
        shutil.copytree(ROOT / name, top / name, ignore=shutil.ignore_patterns("__pycache__"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("toolchain", type=Path)
    parser.add_argument("output", type=Path, help="the directory for the archive")
    args = parser.parse_args()
    version = subprocess.check_output([args.program, "--version"], text=True).split()[1]
    name = f"tarn-{version}-linux-x86_64"
    archive = args.output.resolve() / f"{name}.tar.gz"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        assemble(args.program.resolve(), args.toolchain.resolve(), Path(scratch, name))
        anyone = ["--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go=rX", "--sort=name"]
        subprocess.run(["tar", *anyone, "-czf", archive, "-C", scratch, name], check=True)
    print(archive)


if __name__ == "__main__":
    main()
