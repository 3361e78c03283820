"""Puts figures into docs/performance.md."""

from local_server import ROOT

PAGE = ROOT / "docs" / "performance.md"


def publish(command: str, figures: str) -> None:
    """Replaces what stands between the command's two marks."""
    begin, end = f"<!-- ./dev bench {command} --publish -->\n", "<!-- end -->\n"
    before, found, rest = PAGE.read_text().partition(begin)
    if not found or end not in rest:
        raise RuntimeError(f"{PAGE} lacks the lines {begin.strip()} and {end.strip()}")
    PAGE.write_text(f"{before}{begin}\n{figures}\n\n{rest[rest.index(end) :]}")
