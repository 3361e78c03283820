"""A store that throttles, stalls or drops connections makes work slower, and fails none."""

import itertools
import os
import re
import time

import pytest
from local_server import LocalServer
from support import cli, http, stores
from support.either_lake import FORMATS
from support.queries import BRIEF_LOG, await_only_in_lake, records, values
from support.relay import RESET, RESET_AFTER, SLOW_DOWN, STALL, Relay, lake_settings

TOO_MANY = (429, {"retry-after": "1"}, b"")
KEYED = "id INT PRIMARY KEY NOT ENFORCED, v INT"
FOUR = "DISTRIBUTED BY (id) INTO 4 BUCKETS"


@pytest.fixture
def relay(minio):
    with Relay(minio) as running:
        yield running


def failing(fault, period):
    """Every `period`th request gets the fault, unless it is the retry of one that got it."""
    numbers, spared = itertools.count(1), set()

    def decide(request):
        key = (request.method, request.path, str(request.query))
        if key in spared:
            return spared.remove(key)
        return spared.add(key) or fault if next(numbers) % period == 0 else None

    return decide


def counted(server, metric, *labels):
    lines = http.get(http.url(server, "/metrics")).text.splitlines()
    own = [line for line in lines if line.startswith(metric) and all(x in line for x in labels)]
    return sum(float(line.split()[-1]) for line in own)


def use_a_lake(server):
    cli.create(server, "keys", KEYED, distribution=FOUR)
    cli.create(server, "log", "id INT", distribution=FOUR, table_log_ttl="1ms")
    for v in range(2):
        cli.tier(server, "keys", [{"id": i, "v": v} for i in range(v * 50, 100)])
        cli.tier(server, "log", cli.ids(v * 50, v * 50 + 50))
    await_only_in_lake(server, "log", 100)
    assert "fail" not in server.log()
    server.stop()
    server.start()
    assert values(server, "SELECT sum(v) FROM keys$lake") == [50]
    replayed = records(server, "log", 100).values()
    assert sorted(row["id"] for rows in replayed for _, _, row in rows) == list(range(100))
    assert counted(server, "tarn_lake_commit_failures_total") == 0
    server.sql("DROP TABLE keys PURGE")


@FORMATS
@pytest.mark.parametrize(
    ("fault", "period"),
    [(SLOW_DOWN, 3), (RESET, 3), (RESET_AFTER, 3), (STALL, 40)],
    ids=["throttles", "resets", "loses_answers", "stalls"],
)
def test_rounds_scans_and_replays_succeed(tmp_path, relay, name, lake_format, fault, period):
    settings = lake_settings(relay.url, lake_format, name) | BRIEF_LOG
    settings[f"datalake.{lake_format}.fs.request-timeout"] = "10s"
    relay.fault = failing(fault, period)
    with LocalServer(tmp_path, settings) as server:
        use_a_lake(server)


@pytest.mark.parametrize("fault", [SLOW_DOWN, RESET_AFTER], ids=["throttles", "loses_answers"])
def test_azure_is_waited_for_too(tmp_path, fault):
    with stores.azurite(tmp_path) as address, Relay(f"http://{address}") as relay:
        own = {
            "warehouse": f"abfs://lake@{stores.ACCOUNT}.dfs.core.windows.net/wh",
            "fs.azure.account.key": stores.ACCOUNT_KEY,
            "fs.azure.endpoint": f"{relay.url}/{stores.ACCOUNT}",
        }
        settings = {f"datalake.iceberg.{key}": value for key, value in own.items()}
        relay.fault = failing(fault, 3)
        with LocalServer(tmp_path, settings | {"datalake.format": "iceberg"} | BRIEF_LOG) as server:
            use_a_lake(server)


def test_an_upload_in_parts_survives_the_loss_of_each_answer(tmp_path, relay, name):
    rows = [{"id": i, "body": os.urandom(4000).hex()} for i in range(3000)]
    with LocalServer(tmp_path, lake_settings(relay.url, "iceberg", name)) as server:
        cli.create(server, "t", "id INT, body STRING")
        relay.fault = failing(RESET_AFTER, 1)
        cli.tier(server, "t", rows)
        assert values(server, "SELECT count(DISTINCT body) FROM t$lake") == [3000]


def test_a_store_that_refuses_everything_for_a_while_is_waited_out(tmp_path, relay, name):
    with LocalServer(tmp_path, lake_settings(relay.url, "iceberg", name)) as server:
        cli.create(server, "t", "id INT")
        cli.tier(server, "t", cli.ids(0, 3))
        refusals = [SLOW_DOWN] * 12
        relay.fault = lambda _: refusals.pop() if refusals else None
        assert values(server, "SELECT sum(id) FROM t") == [3]
        assert counted(server, "tarn_store_failures_total", 'purpose="read"') == 12


def test_a_request_is_not_sent_again_before_the_store_allows(tmp_path, relay, name):
    with LocalServer(tmp_path, lake_settings(relay.url, "iceberg", name)) as server:
        cli.create(server, "t", "id INT")
        allowed_from, early = [], []

        def once(request):
            if request.kind != "LIST":
                return None
            if allowed_from:
                return early.append(request) if request.start < allowed_from[0] else None
            return allowed_from.append(time.monotonic() + 1) or TOO_MANY

        relay.fault = once
        assert values(server, "SELECT count(*) FROM t") == [0]
        assert allowed_from
        assert not early


def test_a_store_that_never_stops_throttling_is_named(tmp_path, relay, name):
    settings = lake_settings(relay.url, "iceberg", name)
    with LocalServer(tmp_path, settings | {"datalake.iceberg.fs.request-timeout": "1s"}) as server:
        cli.create(server, "t", "id INT")
        relay.fault = lambda _: SLOW_DOWN
        assert "the store answers 503 SlowDown" in cli.failure(server, "sql", "-e", "FROM t")


def test_the_metrics_count_what_the_store_has_seen(tmp_path, relay, name):
    with LocalServer(tmp_path, lake_settings(relay.url, "iceberg", name)) as server:
        cli.create(server, "t", "id INT")
        cli.tier(server, "t", cli.ids(0, 1000))
        assert values(server, "SELECT sum(id) FROM t") == [sum(range(1000))]
        own = 'store="s3://lake"'

        def agree():
            puts = [request for request in relay.requests if request.method == "PUT"]
            pairs = [
                (counted(server, "tarn_store_requests_total", own), len(relay.requests)),
                (
                    counted(server, "tarn_store_request_duration_seconds_count", own),
                    len(relay.requests),
                ),
                (counted(server, "tarn_store_requests_total", 'operation="put"'), len(puts)),
                (counted(server, "tarn_store_sent_bytes_total"), sum(put.sent for put in puts)),
            ]
            # On a busy machine, an attempt may time out before the store has seen it.
            has_failures = counted(server, "tarn_store_failures_total") > 0
            return all(ours >= seen if has_failures else ours == seen for ours, seen in pairs)

        cli.eventually(agree)
        text = http.get(http.url(server, "/metrics")).text
        assert {"read", "round"} <= set(re.findall(r'purpose="(\w+)"', text))
        assert counted(server, "tarn_store_received_bytes_total", 'purpose="read"') > 0
