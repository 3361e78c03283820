"""A large batch is written once, to its segment. It survives what a batch in the journal does."""

import os
import random
import signal

import pytest
import requests
from local_server import LocalServer
from support import bulk, cli, sample, stock
from support.damage import flip

FLIPS = int(os.environ.get("TARN_FLIPS", "1"))
DIRECT = pytest.mark.parametrize("faults", [{}, {"FAULT_NO_DIRECT": "1"}], ids=["direct", "cached"])


def write(server, numbers):
    for number in numbers:
        assert sample.post(server, bulk.TABLE, [bulk.row(number)]).ok


def stored(server, pattern):
    return b"".join(path.read_bytes() for path in sorted(server.data_dir.glob(pattern)))


@DIRECT
def test_it_is_stored_once_and_a_stock_client_reads_it_before_and_after_a_kill(tmp_path, faults):
    server = LocalServer(tmp_path, sample.STILL).start(cli.faults(**faults))
    try:
        bulk.create(server)
        write(server, range(9))
        journal, segments = stored(server, "journal/*.journal"), stored(server, "log/*/*.log")
        for number in (1, 3, 4, 6, 7):
            note = bulk.row(number)["note"].encode()
            assert (journal.count(note), segments.count(note)) == (0, 1)
        for _ in range(2):
            found = sample.in_order(stock.scan(server, bulk.TABLE))
            assert [row["id"] for row in found if row == bulk.row(row["id"])] == list(range(9))
            assert cli.consume(server, bulk.TABLE, "--columns", "id") == [
                {"id": number} for number in range(9)
            ]
            server.kill()
            server.start(cli.faults(**faults))
        server.stop()
    finally:
        server.kill()
    assert server.offline("check").returncode == 0


@DIRECT
@pytest.mark.parametrize("event", ["before-sync", "after-sync"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_kill_between_its_segment_and_the_journal_loses_and_doubles_nothing(
    tmp_path, faults, event, count
):
    server = LocalServer(tmp_path, sample.STILL)
    server.start(cli.faults(FAULT_KILL=f"{event} 0-{1:020}.log {count}", **faults))
    answered = 0
    try:
        bulk.create(server)
        with pytest.raises(requests.ConnectionError):
            for answered in range(20):
                write(server, [answered])
        assert server.process.wait() == -signal.SIGKILL
    finally:
        server.kill()
    with server:
        assert bulk.ids(server) == list(range(answered))
        write(server, range(answered, answered + 4))
        server.kill()
        server.start()
        assert bulk.ids(server) == list(range(answered + 4))
    assert server.offline("check").returncode == 0


@pytest.mark.parametrize("trial", range(FLIPS))
@pytest.mark.parametrize("where", ["anywhere", "padding"])
@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_bit_anywhere_in_its_segment_costs_at_most_one_batch(tmp_path, ending, where, trial):
    with LocalServer(tmp_path, sample.STILL) as server:
        bulk.create(server)
        write(server, range(8))
        getattr(server, ending)()
    [path] = server.data_dir.glob(f"log/*/0-{1:020}.log")
    chance, data = random.Random(f"{ending} {where} {trial}"), path.read_bytes()
    at = chance.randrange(len(data))
    if where == "padding":
        at = data.rindex(b"TARNPAD", 0, max(at, 5000)) + chance.randrange(16)
    flip(path, at, 1 << chance.randrange(8))

    checked = server.offline("check")
    with server:
        is_whole = cli.impatiently(server, "consume", bulk.TABLE).returncode == 0
        assert checked.returncode == 1 or is_whole, checked.stdout
        assert not is_whole or bulk.ids(server) == list(range(8))
    assert server.offline("repair").returncode == 0
    with server:
        assert len(set(bulk.ids(server))) >= (8 if where == "padding" else 7)
