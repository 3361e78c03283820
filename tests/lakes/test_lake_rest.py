"""SeaweedFS's Iceberg REST catalog, by itself and behind a proxy that adds OAuth2 and faults."""

import json
import re
import time
from pathlib import Path

import pytest
from local_server import LocalServer
from pyarrow.fs import FileSelector
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable
from pyiceberg.types import StringType
from support import stores
from support.advice import follow
from support.cli import create, doctor, eventually, failure, ids, produce, tier
from support.proxy import CatalogProxy, Proxy, as_json
from support.queries import values

SCOPE = "PRINCIPAL_ROLE:ALL"


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with stores.seaweed(tmp_path_factory.mktemp("seaweed")) as urls:
        yield urls


@pytest.fixture
def proxy(seaweed):
    with CatalogProxy(seaweed[0]) as running:
        yield running


def settings_for(uri, s3):
    settings = {
        "type": "rest",
        "uri": uri,
        "warehouse": "sales",
        "credential": CatalogProxy.CREDENTIAL,
        "scope": SCOPE,
        "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO",
        "iceberg.hadoop.fs.s3a.access.key": stores.ACCESS_KEY,
        "iceberg.hadoop.fs.s3a.secret.key": stores.SECRET_KEY,
        "iceberg.hadoop.fs.s3a.endpoint": s3,
        "iceberg.hadoop.fs.s3a.path.style.access": "true",
    }
    return {"datalake.format": "iceberg"} | {
        f"datalake.iceberg.{key}": value for key, value in settings.items()
    }


@pytest.fixture
def server(tmp_path, proxy, seaweed):
    settings = {**settings_for(proxy.url, seaweed[1]), "log.retention.check-interval": "200ms"}
    with LocalServer(tmp_path, settings) as running:
        yield running


def load(proxy, s3, table):
    proxy.tokens.add("reader")
    catalog = RestCatalog(
        "lake", uri=proxy.url, warehouse="sales", token="reader", **stores.s3_reader(s3)
    )
    return catalog.load_table(f"fluss.{table}")


def ids_of(table: StaticTable):
    return sorted(table.scan().to_arrow()["id"].to_pylist())


def is_commit(request):
    return request.command == "POST" and b"add-snapshot" in request.body


def test_a_new_column_cannot_take_a_partition_fields_name(server, proxy, seaweed, name):
    create(server, name, "id INT, at TIMESTAMP(6)", "days(at)")
    server.sql(f"ALTER TABLE {name} SET ('table.datalake.iceberg.partition-spec' = 'months(at)')")
    for column in ("at_day", "at_month"):
        refusal = failure(server, "sql", "-e", f"ALTER TABLE {name} ADD {column} INT")
        assert f"a partition field called '{column}'" in refusal
    server.sql(f"ALTER TABLE {name} ADD at_hour INT")
    proxy.down = True
    server.sql(f"ALTER TABLE {name} ADD note STRING")
    proxy.down = False
    row = {"id": 0, "at_hour": 7, "note": "new"}
    tier(server, name, [row | {"at": "2026-01-01T00:00:00"}])
    found = load(proxy, seaweed[1], name).scan(selected_fields=tuple(row))
    assert found.to_arrow().to_pylist() == [row]


def test_tables_are_created_altered_and_dropped(server, proxy, seaweed, name):
    create(server, name, "id INT, at TIMESTAMP(6)", "days(at)")
    tier(server, name, [{"id": 0, "at": "2026-01-01T00:00:00"}])
    proxy.tokens.clear()  # They have expired.
    server.sql(f"ALTER TABLE {name} ADD note STRING")
    server.sql(f"ALTER TABLE {name} SET ('table.datalake.iceberg.partition-spec' = 'months(at)')")
    tier(server, name, [{"id": 1, "at": "2026-02-01T00:00:00", "note": "new"}])
    lake = load(proxy, seaweed[1], name)
    found = lake.scan(row_filter="at >= '2026-01-15T00:00:00'", selected_fields=("id", "note"))
    assert found.to_arrow().to_pylist() == [{"id": 1, "note": "new"}]
    assert ids_of(lake) == [0, 1]
    assert [str(field.transform) for field in lake.spec().fields] == ["month"]
    shown = server.sql(f"SHOW CREATE TABLE {name}") + server.run("config", "get") + server.log()
    assert proxy.url in shown
    assert "a-client-secret" not in shown
    assert "load_catalog" in server.run("lake", "status", name)
    server.sql(f"DROP TABLE {name}")
    with pytest.raises(RuntimeError, match="tarn lake attach"):
        create(server, name, "id INT")
    server.run("lake", "drop", name)
    create(server, name, "id INT PRIMARY KEY NOT ENFORCED")
    tier(server, name, ids(5, 9))
    tier(server, name, ids(7, 11))
    assert ids_of(load(proxy, seaweed[1], name)) == list(range(5, 11))


def objects_of(table):
    store = table.io.fs_by_scheme("s3", None)
    selector = FileSelector(table.location().removeprefix("s3://"), True, True)
    return {file.path for file in store.get_file_info(selector) if file.is_file}


@pytest.mark.parametrize("status", [403, 409])
def test_purge_deletes_no_file_unless_the_catalog_drops_the_table(
    server, proxy, seaweed, name, status
):
    create(server, name, "id INT")
    tier(server, name, ids(0, 3))
    table, forward = load(proxy, seaweed[1], name), proxy.forward
    proxy.forward = lambda asked: (
        as_json(status, {}) if asked.command == "DELETE" else forward(asked)
    )
    said = failure(server, "sql", "-e", f"DROP TABLE {name} PURGE")
    assert "no file was deleted" in said
    assert ids_of(load(proxy, seaweed[1], name)) == [0, 1, 2]
    proxy.forward = forward
    follow(server, said, "tarn lake drop")
    assert not objects_of(table)


@pytest.fixture
def store(minio):
    with Proxy(minio) as running:
        yield running


@pytest.fixture
def apart(tmp_path, proxy, store):
    """A server with its files in MinIO, as SeaweedFS deletes those of a table that it drops."""
    with LocalServer(tmp_path, settings_for(proxy.url, store.url)) as running:
        yield running


@pytest.mark.parametrize("cut", ["refusal", "kill"])
@pytest.mark.parametrize("way_out", ["again", "create"])
def test_a_purge_that_is_cut_short_after_the_catalogs_drop_is_finished(
    apart, store, proxy, minio, name, cut, way_out
):
    create(apart, name, "id INT")
    tier(apart, name, ids(0, 3))
    table, forward = load(proxy, minio, name), store.forward
    first = min(objects_of(table))

    def delete_only_one(request):
        if request.command != "DELETE" and "?delete" not in request.path:
            return forward(request)
        stores.signed("DELETE", f"{minio}/{first}").raise_for_status()
        if cut == "kill":
            apart.kill()
        return 403, {}, b""

    store.forward = delete_only_one
    purge = f"DROP TABLE {name} PURGE"
    said = apart.attempt("sql", "-e", purge, "--timeout", "2s").stderr
    store.forward = forward
    assert (left := objects_of(table))
    if cut == "kill":
        apart.start()
    if way_out == "create":
        create(apart, name, "id INT")
        tier(apart, name, ids(5, 7))
        assert not left & objects_of(table)
        assert ids_of(load(proxy, minio, name)) == [5, 6]
        apart.sql(purge)
    elif cut == "kill":
        eventually(lambda: "deleted the lake table" in apart.log())
    else:
        follow(apart, said, "tarn lake drop")
    assert not objects_of(table)
    assert "no lake table" in failure(apart, "lake", "drop", name)


def test_a_purge_goes_on_if_only_the_catalogs_answer_is_lost(apart, proxy, minio, name):
    create(apart, name, "id INT")
    tier(apart, name, ids(0, 3))
    table = load(proxy, minio, name)
    proxy.rewrite = lambda asked, real: None if asked.command == "DELETE" else real
    apart.sql(f"DROP TABLE {name} PURGE")
    assert not objects_of(table)


@pytest.mark.parametrize("fate", ["dropped", "renamed"])
def test_a_purge_that_the_catalog_never_confirmed_waits_for_the_user(
    apart, proxy, minio, name, fate
):
    create(apart, name, "id INT")
    tier(apart, name, ids(0, 3))
    table, forward = load(proxy, minio, name), proxy.forward

    def kill_at_the_drop(request):
        if request.command != "DELETE":
            return forward(request)
        if fate == "dropped":
            forward(request)
        return apart.kill()

    proxy.forward = kill_at_the_drop
    apart.attempt("sql", "-e", f"DROP TABLE {name} PURGE", "--timeout", "2s")
    # Either way the catalog no longer has that name.
    proxy.forward = lambda asked: as_json(404, {}) if name in asked.path else forward(asked)
    before = objects_of(table)
    said = failure(apart.start(), "lake", "drop", name)
    assert objects_of(table) == before
    if fate == "renamed":
        Path(re.search(r"renamed, delete (\S+)\.", said)[1]).unlink()
        assert "no lake table" in failure(apart, "lake", "drop", name)
        assert ids_of(table) == [0, 1, 2]
    else:
        Path(re.search(r"the empty file (\S+)", said)[1]).touch()
        follow(apart, said, "tarn lake drop")
        assert not objects_of(table)


def test_purge_spares_a_renamed_table_that_has_the_same_folder(server, proxy, seaweed, name):
    create(server, name, "id INT")
    tier(server, name, ids(0, 3))
    server.sql(f"DROP TABLE {name}")
    archive = load(proxy, seaweed[1], name)
    before, forward = objects_of(archive), proxy.forward

    def as_if_renamed(request):
        """The name is free again, and its new table has the old one's folder."""
        request.path = request.path.replace(name, f"{name}_new")
        request.body = request.body.replace(f'"{name}"'.encode(), f'"{name}_new"'.encode())
        status, headers, body = forward(request)
        if b'"metadata"' not in body:
            return status, headers, body
        loaded = json.loads(body)
        loaded["metadata"]["location"] = archive.location()
        return as_json(status, loaded)

    proxy.forward = as_if_renamed
    create(server, name, "id INT")
    tier(server, name, ids(5, 7))
    assert objects_of(archive) > before
    server.sql(f"DROP TABLE {name} PURGE")
    assert objects_of(archive) == before
    assert ids_of(archive) == [0, 1, 2]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"], ids=["log", "keys"])
def test_an_attach_fails_a_commit_that_the_former_owner_has_sent(
    server, tmp_path, proxy, seaweed, name, key
):
    create(server, name, f"id INT {key}")
    tier(server, name, ids(0, 3))
    (tmp_path / "heir").mkdir()
    forward, answers = proxy.forward, []
    with LocalServer(tmp_path / "heir", settings_for(proxy.url, seaweed[1])) as heir:

        def attach_first(request):
            if not is_commit(request):
                return forward(request)
            proxy.forward = forward
            heir.run("lake", "attach", name)
            answers.append(forward(request))
            return answers[0]

        proxy.forward = attach_first
        produce(server, name, ids(3, 6))
        assert "belongs to another table now" in failure(server, "lake", "sync", name)
        assert answers[0][0] == 409
        tier(heir, name, ids(10, 12))
        assert values(heir, f"FROM {name} ORDER BY id") == [0, 1, 2, 10, 11]
        assert ids_of(load(proxy, seaweed[1], name)) == [0, 1, 2, 10, 11]


def test_all_of_tarns_tables_are_found_over_the_pages_of_a_listing(
    server, tmp_path, proxy, seaweed
):
    server.sql("CREATE DATABASE paged")
    for table in "ab":
        create(server, f"paged.{table}", "id INT")
        tier(server, f"paged.{table}", ids(0, 2))
    server.stop()

    def in_pages(request, real):
        path, _, query = request.path.partition("?")
        if request.command != "GET" or not path.endswith(("/namespaces", "/tables")):
            return real
        if path.endswith("/namespaces"):
            assert ["paged"] in json.loads(real[2])["namespaces"]
            return as_json(200, {"namespaces": [["paged"]]})
        first, second = json.loads(real[2])["identifiers"]
        if query == "pageToken=a%20b":
            return as_json(200, {"identifiers": [second], "next-page-token": None})
        return as_json(200, {"identifiers": [first], "next-page-token": "a b"})

    proxy.rewrite = in_pages
    (tmp_path / "heir").mkdir()
    with LocalServer(tmp_path / "heir", settings_for(proxy.url, seaweed[1])) as heir:
        heir.run("lake", "attach", "--all")
        assert values(heir, "SELECT count(*) FROM paged.a, paged.b") == [4]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("has_seen_it", [True, False], ids=["seen", "unseen"])
def test_a_row_that_another_engine_deleted_is_not_shown_while_the_catalog_is_down(
    server, proxy, seaweed, name, status, has_seen_it
):
    create(server, name, "id INT")
    tier(server, name, ids(0, 3))
    load(proxy, seaweed[1], name).delete("id = 1")
    if has_seen_it:
        tier(server, name)
    # That is longer than the server waits for a catalog.
    proxy.rewrite = lambda _, real: (status, {"retry-after": "600"}, b"{}")
    assert f"answers {status}" in failure(server, "sql", "-e", f"FROM {name}")
    proxy.rewrite = lambda _, real: real
    assert values(server, f"FROM {name} ORDER BY id") == [0, 2]


def test_a_tag_past_its_age_is_removed(server, proxy, seaweed, name):
    create(server, name, "id INT")
    tier(server, name, ids(0, 3))
    table = load(proxy, seaweed[1], name)
    snapshot = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(snapshot, "old", max_ref_age_ms=1).commit()
    server.run("lake", "compact", name)
    assert list(load(proxy, seaweed[1], name).refs()) == ["main"]


def test_a_table_keeps_its_catalog_when_the_cluster_takes_another(server, proxy, seaweed, name):
    create(server, name, "id INT")
    server.stop()
    server.settings["datalake.iceberg.type"] = "hadoop"
    del server.settings["datalake.iceberg.warehouse"]
    server.start()
    tier(server, name, ids(0, 3))
    assert ids_of(load(proxy, seaweed[1], name)) == [0, 1, 2]


def test_requests_can_be_signed(tmp_path, proxy, seaweed, minio, name):
    settings = settings_for(*seaweed)
    del settings["datalake.iceberg.credential"]
    settings["datalake.iceberg.warehouse"] = settings["datalake.iceberg.prefix"] = "warehouse"
    settings["datalake.iceberg.rest.signing-name"] = "s3"
    settings["datalake.iceberg.rest.sigv4-enabled"] = "true"
    # SeaweedFS takes any signature. MinIO checks it before it finds that there is no such object.
    checked = {**settings, "datalake.iceberg.uri": f"{minio}/lake"}
    assert "answers 404" in doctor(checked)[1]
    checked["datalake.iceberg.iceberg.hadoop.fs.s3a.secret.key"] = "wrong"
    assert "answers 403" in doctor(checked)[1]
    with LocalServer(tmp_path, settings) as tarn:
        create(tarn, name, "id INT")
        tier(tarn, name, ids(0, 3))
    assert ids_of(load(proxy, seaweed[1], name)) == [0, 1, 2]


def test_a_bearer_token_goes_over_tls_with_a_custom_authority(tmp_path, seaweed):
    pem = stores.certificate(tmp_path)
    with CatalogProxy(seaweed[0], pem) as proxy:
        proxy.tokens.add("fixed")
        settings = {**settings_for(proxy.url, seaweed[1]), "datalake.iceberg.token": "fixed"}
        del settings["datalake.iceberg.credential"]
        assert "'datalake.iceberg.ca-file'" in doctor(settings)[1]
        code, text = doctor({**settings, "datalake.iceberg.ca-file": pem})
        assert code == 0, text


def test_vended_keys_win_over_static_ones_and_are_renewed(tmp_path, proxy, minio, name):
    proxy.vend_from = minio
    settings = settings_for(proxy.url, minio)
    settings["datalake.iceberg.iceberg.hadoop.fs.s3a.secret.key"] = "wrong"
    with LocalServer(tmp_path, settings) as server:
        create(server, name, "id INT", **{"table.datalake.freshness": "1h"})
        tier(server, name)  # The first round asks once more, to compare the definition.
        asked = []
        for start, lifetime_ms in ((0, 3_600_000), (3, 0)):
            proxy.vended_lifetime_ms, before = lifetime_ms, len(proxy.vended)
            tier(server, name, ids(start, start + 3))
            asked.append(len(proxy.vended) - before)
        assert asked[1] > asked[0]
    assert ids_of(load(proxy, minio, name)) == list(range(6))


def test_doctor_writes_with_vended_keys_and_leaves_no_table(proxy, seaweed, minio):
    settings = settings_for(proxy.url, minio)
    settings["datalake.iceberg.iceberg.hadoop.fs.s3a.secret.key"] = "wrong"
    code, text = doctor(settings)
    assert (code, "FAILED  datalake.iceberg.uri: write a data file" in text) == (1, True), text
    listed = stores.signed("GET", f"{seaweed[0]}/v1/warehouse/namespaces/fluss/tables")
    assert listed.ok
    assert "tarn_doctor" not in listed.text
    proxy.vend_from = minio
    code, text = doctor(settings)
    assert code == 0, text
    assert not [path for path in stores.objects(minio, "warehouse") if "tarn_doctor" in path]
    proxy.rewrite = lambda _, real: (
        *real[:2],
        real[2].replace(b'access-key": "', b'access-key": "x'),
    )
    assert "'s3.secret-access-key from the catalog'" in doctor(settings)[1]


def test_headers_go_to_the_catalog_and_are_kept_secret(tmp_path, proxy, seaweed):
    proxy.tokens.add("in-a-header")
    settings = settings_for(proxy.url, seaweed[1])
    del settings["datalake.iceberg.credential"]
    settings["datalake.iceberg.header.Authorization"] = "Bearer in-a-header"
    settings["datalake.iceberg.header.X-Iceberg-Access-Delegation"] = "vended-credentials"
    settings["datalake.iceberg.header.Polaris-Realm"] = "ours"
    proxy.rewrite = lambda asked, real: real if asked.headers["Polaris-Realm"] == "ours" else None
    with LocalServer(tmp_path, settings) as server:
        create(server, "with_headers", "id INT")
        assert "in-a-header" not in server.run("config", "get") + server.log()


@pytest.mark.parametrize("answer", [None, (503, {}, b"")], ids=["hang_up", "unavailable"])
def test_a_commit_whose_answer_is_lost_counts_once(server, proxy, seaweed, name, answer):
    create(server, name, "id INT")
    lost = []

    def lose(request, real):
        if is_commit(request):
            lost.append(real[0])
            return answer
        return real

    proxy.rewrite = lose
    tier(server, name, ids(0, 10))
    tier(server, name, ids(10, 20))
    assert lost == [200, 200]
    assert ids_of(load(proxy, seaweed[1], name)) == list(range(20))


def test_a_commit_that_loses_to_another_engine_is_made_again(server, proxy, seaweed, name):
    create(server, name, "id INT")
    tier(server, name, ids(0, 3))
    forward, answers = proxy.forward, []

    def get_in_first(request):
        if not is_commit(request):
            return forward(request)
        proxy.forward = forward
        other = load(proxy, seaweed[1], name)
        other.append(other.scan().to_arrow().slice(0, 0))
        answers.append(forward(request))
        return answers[0]

    proxy.forward = get_in_first
    tier(server, name, ids(3, 6))
    assert answers[0][0] == 409
    assert ids_of(load(proxy, seaweed[1], name)) == list(range(6))


def test_another_engines_column_keeps_rows_right(server, proxy, seaweed, name):
    create(server, name, "id INT")
    tier(server, name, ids(0, 3))
    with load(proxy, seaweed[1], name).update_schema() as update:
        update.add_column("theirs", StringType())
    tier(server, name, ids(3, 6))
    found = load(proxy, seaweed[1], name).scan(selected_fields=("id", "theirs")).to_arrow()
    assert found.sort_by("id").to_pylist() == [{"id": i, "theirs": None} for i in range(6)]


def test_another_engines_spec_pauses_the_table_until_it_is_undone(server, proxy, seaweed, name):
    create(server, name, "id INT", "")
    tier(server, name, ids(0, 3))
    load(proxy, seaweed[1], name).update_spec().add_identity("id").commit()
    produce(server, name, ids(3, 6))
    assert "its partition spec is" in failure(server, "lake", "sync", name)
    assert ids_of(load(proxy, seaweed[1], name)) == [0, 1, 2]
    with load(proxy, seaweed[1], name).update_spec() as update:
        update.remove_field("id")
    tier(server, name)
    assert ids_of(load(proxy, seaweed[1], name)) == list(range(6))


@pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"], ids=["log", "keys"])
def test_maintenance_works_though_its_answers_are_lost(server, proxy, seaweed, name, key):
    options = {"time-retained": "0s", "num-retained": "1"}
    options = {f"table.datalake.snapshot.{option}": value for option, value in options.items()}
    create(server, name, f"id INT {key}", "", **options)
    proxy.rewrite = lambda asked, real: (503, {}, b"") if asked.command == "POST" else real
    for start in (0, 10, 20):
        tier(server, name, ids(max(start - 5, 0) if key else start, start + 10))
    server.run("lake", "compact", name)
    proxy.rewrite = lambda _, real: real
    lake = load(proxy, seaweed[1], name)
    assert ids_of(lake) == list(range(30))
    assert len(lake.snapshots()) == 1
    [task] = lake.scan().plan_files()
    assert not task.delete_files
    store = lake.io.fs_by_scheme("s3", None)
    stored = store.get_file_info(FileSelector(lake.location().removeprefix("s3://") + "/data"))
    assert [f"s3://{file.path}" for file in stored] == [task.file.file_path]


def test_each_snapshot_expires_by_an_update_of_its_own(server, proxy, seaweed, name):
    create(server, name, "id INT", "", **{"table.datalake.snapshot.num-retained": "1"})
    for n in range(3):
        tier(server, name, ids(n, n + 1))
    updates = []

    def note(request, answer):
        if b"remove-snapshots" in request.body:
            updates.extend(json.loads(request.body)["updates"])
        return answer

    proxy.rewrite = note
    server.sql(f"ALTER TABLE {name} SET ('table.datalake.snapshot.time-retained' = '0s')")
    server.run("lake", "compact", name)
    assert [len(update["snapshot-ids"]) for update in updates] == [1, 1, 1]
    assert len(load(proxy, seaweed[1], name).snapshots()) == 1


def test_nothing_expires_while_the_catalog_is_down(server, proxy, seaweed, name):
    create(server, name, "id INT", **{"table.log.ttl": "2s", "table.datalake.freshness": "1s"})
    proxy.down = True
    produce(server, name, ids(0, 50))
    server.stop()
    server.start()
    produce(server, name, ids(50, 100))
    time.sleep(10)
    assert "no answer from the catalog" in failure(server, "lake", "status", name)
    proxy.down = False
    eventually(lambda: ids_of(load(proxy, seaweed[1], name)) == list(range(100)))


def test_doctor_names_the_key_to_fix(proxy, seaweed):
    settings = settings_for(proxy.url, seaweed[1])
    code, text = doctor(settings)
    assert code == 0, text
    for key, value in (
        ("credential", "client:not-the-secret"),
        ("credential", "not-the-secret"),
        ("scope", "other"),
        ("warehouse", "absent"),
    ):
        code, text = doctor({**settings, f"datalake.iceberg.{key}": value})
        assert (code, f"'datalake.iceberg.{key}'" in text) == (1, True), text
        assert "not-the-secret" not in text
    no_role = {
        "error": {"message": "Failed to get subscoped credentials: roleArn must not be null"}
    }
    proxy.rewrite = lambda asked, real: as_json(400, no_role) if "tables" in asked.path else real
    assert "give the warehouse's storage a role" in doctor(settings)[1]
    proxy.down = True
    assert "'datalake.iceberg.uri'" in doctor(settings)[1]
