"""The harness of ./dev bench fluss: what it makes of figures, and that it still drives a server."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from local_server import ROOT

sys.path.append(str(ROOT / "bench"))
from harness import publish
from harness.plot import MET, MISSED, plot
from harness.results import Results
from harness.runner import PLAIN, Work, arguments, run_works
from harness.trial import Trial


def results_with(path, samples, size=1):
    results = Results(path)
    results.add(Trial(path.parent, size, 3, PLAIN, samples=samples))
    return results


@pytest.fixture
def results(tmp_path):
    tiering = {"tarn": [1e6, 2e6, 6e6], "bare": [2e6, 4e6, 6e6], "fluss": [1e5, 4e5, 1e6]}
    memory = {"tarn": [500, 600, 700], "fluss": [5000, 6000, 7000]}
    return results_with(tmp_path / "results.json", {"tier-iceberg": tiering, "memory": memory})


def test_ratios_are_taken_run_by_run_and_judged_in_the_right_direction(results):
    tiering, memory = (line.strip("| ").split(" | ") for line in results.table().splitlines()[2:4])
    assert tiering[4:] == ["0.500 (0.500 to 1.00); **misses 1**", "6.00 (5.00 to 10.0); meets 5"]
    assert memory[1] == "600 (500 to 700); **misses 512**"
    assert memory[5] == "0.100 (0.100 to 0.100); meets 0.2"
    assert "Not measured: Tiering to Paimon;" in results.table()


def test_the_plot_has_a_dot_for_each_ratio(results):
    dots = ElementTree.fromstring(plot(results)).findall("{*}circle")
    legend = 3
    assert [dot.get("stroke") for dot in dots[:-legend]] == [MET, MET, MISSED]


def test_a_rerun_replaces_its_rows_and_sizes_are_not_mixed(results):
    again = results_with(results.path, {"memory": {"tarn": [1]}})
    assert again.samples == {
        "tier-iceberg": results.samples["tier-iceberg"],
        "memory": {"tarn": [1]},
    }
    assert list(results_with(results.path, {"start": {"tarn": [1]}}, size=0.1).samples) == ["start"]


def test_a_work_that_fails_leaves_no_figures_and_stops_no_other(tmp_path, monkeypatch):
    def sound(trial):
        for run in trial.runs(warm_ups=1):
            trial.record("start", "tarn", run)

    def broken(trial):
        trial.record("memory", "tarn", 1)
        raise RuntimeError("a wrong checksum")

    monkeypatch.setattr("signal.signal", lambda *_: None)
    works, path = [Work("broken", broken), Work("sound", sound)], tmp_path / "results.json"
    args = arguments("fluss", "", works, runs=2).parse_args(["--results", str(path)])
    with pytest.raises(SystemExit, match=r"failed.*: broken$"):
        run_works(works, [], args, lambda _: None)
    assert Results(path).samples == {"start": {"tarn": [2, 3]}}


@pytest.mark.parametrize("command", ["fluss", "store", "scale"])
def test_publishing_replaces_only_its_own_figures(command, tmp_path, monkeypatch):
    page = tmp_path / "performance.md"
    page.write_text(publish.PAGE.read_text())
    monkeypatch.setattr(publish, "PAGE", page)
    publish.publish(command, "older figures")
    before = page.read_text()
    publish.publish(command, "newer figures")
    assert page.read_text() == before.replace("older figures", "newer figures") != before
    assert before.count("<!-- end -->") == 3


def test_tarn_alone_at_the_smallest_size(tmp_path):
    path = tmp_path / "results.json"
    flags = ["--without-fluss", "--size=0.001", "--runs=1", f"--results={path}"]
    subprocess.run(
        [
            sys.executable,
            ROOT / "bench" / "comparison.py",
            *flags,
            "--only",
            "fetch",
            "keys:iceberg",
        ],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tools"), "TMPDIR": str(tmp_path)},
        check=True,
    )
    samples = json.loads(path.read_text())["samples"]
    assert {"fetch-whole", "fetch-column", "upserts-synced", "tier-keys-iceberg"} <= samples.keys()
    assert all(row["tarn"][0] > 0 for row in samples.values())
