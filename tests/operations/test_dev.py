"""The developer script's set-up, against a mirror on loopback, and the layer check."""

import functools
import hashlib
import http.server
import os
import shutil
import subprocess
import threading
from pathlib import Path

import check_layers
import pytest
from local_server import ROOT

# Stands in for a package manager: it notes how it was called, and makes the prefix.
MANAGER = b"""#!/bin/sh
echo "$0 $*" >>"$TARN_CACHE/calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2"
"""


@pytest.fixture
def mirror(tmp_path):
    release = tmp_path / "mirror" / "2.9.0-0"
    release.mkdir(parents=True)
    (release / "micromamba-linux-64").write_bytes(MANAGER)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=release.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.fixture
def set_up(tmp_path, mirror):
    """Runs the set-up on a machine with the basic tools and no package manager."""
    tools = tmp_path / "bin"
    tools.mkdir()
    needed = "bash cat chmod curl cut flock mkdir mv rm sed sha256sum touch uname"
    for tool in needed.split():
        (tools / tool).symlink_to(shutil.which(tool))

    def run(**settings):
        env = {
            "PATH": str(tools),
            "TARN_CACHE": tmp_path / "cache",
            "TARN_MICROMAMBA_MIRROR": mirror,
        }
        script = "set -euo pipefail; source tools/environment.sh; use_toolchain"
        return subprocess.run(
            ["bash", "-c", script], cwd=ROOT, env=env | settings, capture_output=True, text=True
        )

    return run


def calls(tmp_path):
    log = tmp_path / "cache" / "calls"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def test_without_a_manager_micromamba_is_fetched_checked_and_used_once(set_up, tmp_path):
    for _ in range(2):
        done = set_up(TARN_MICROMAMBA_SHA256=hashlib.sha256(MANAGER).hexdigest())
        assert done.returncode == 0, done.stderr
    [call] = calls(tmp_path)
    assert Path(call[0]).name == "micromamba-2.9.0-0"
    assert {"create", "--override-channels", "conda-forge", "libarrow=25.0.0"} <= set(call)


def test_a_download_with_another_checksum_is_not_run(set_up, tmp_path):
    done = set_up()
    assert done.returncode != 0
    assert "it was not run" in done.stderr
    assert os.listdir(tmp_path / "cache") == ["lock"]


def test_a_failed_download_says_what_to_do(set_up, mirror):
    done = set_up(TARN_MICROMAMBA_MIRROR=f"{mirror}/nothing")
    assert done.returncode != 0
    assert "install micromamba or set TARN_MICROMAMBA_MIRROR" in done.stderr


@pytest.mark.parametrize("manager", ["micromamba", "mamba", "conda"])
def test_a_manager_that_is_there_is_used(set_up, tmp_path, manager):
    program = tmp_path / "bin" / manager
    program.write_bytes(MANAGER + b"exit 1\n")
    program.chmod(0o755)
    failed = set_up()
    assert failed.returncode != 0
    assert f"{manager} could not install environment.yml" in failed.stderr
    program.write_bytes(MANAGER)
    assert set_up().returncode == 0
    assert [call[0] for call in calls(tmp_path)] == [str(program)] * 2


def test_the_layer_check_finds_each_kind_of_breach(tmp_path):
    for path, text in {
        "src/tarn/log/fine.cc": '#include "tarn/store/disk.h"',
        "src/tarn/log/up.cc": '#include "tarn/tables/table.h"',
        "src/tarn/log/CMakeLists.txt": "tarn_module(log USES record lake LINKS x)",
        "src/tarn/client/narrow.h": '#include "tarn/rocks/database.h"',
        "src/tarn/extra/new.cc": "",
        "src/tarn/tables/table.h": '#include "tarn/kv/keys.h"',
        "src/tarn/frontend/http/deep.cc": '#include "tarn/tables/table.h"',
        "src/tarn/frontend/http/own.cc": '#include "tarn/sql/runner.h"',
        "src/tarn/sql/runner.h": '#include "fluss.hpp"',
        "src/tarn/frontend/http/sideways.cc": '#include "tarn/frontend/fluss/call.h"',
        "src/tarn/backup/api.h": '#include "tarn/backup/backup.pb.h"',
        "src/tarn/service/wire.cc": '#include "tarn/backup/api.h"',
        "include/fluss.hpp": '#include "tarn/base/status.h"',
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert list(check_layers.problems(tmp_path)) == [
        "src/tarn/client/narrow.h uses rocks, which client may not",
        "src/tarn/extra/new.cc is in no row of the layers",
        "src/tarn/frontend/http/deep.cc reaches tarn/kv/keys.h, which frontend/http may not",
        "src/tarn/frontend/http/own.cc reaches fluss.hpp, which frontend/http may not",
        "src/tarn/frontend/http/sideways.cc uses frontend/fluss, which frontend/http may not",
        "src/tarn/log/CMakeLists.txt uses lake, which log may not",
        "src/tarn/log/up.cc uses tables, which log may not",
        "src/tarn/service/wire.cc reaches tarn/backup/backup.pb.h, which service may not",
        "include/fluss.hpp is public, but includes a private header",
    ]
