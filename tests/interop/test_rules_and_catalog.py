"""Access rules with Fluss's Java client, and our REST catalog with Iceberg's."""

import base64

import pytest
from drivers import Client, fluss_command, iceberg_command
from java_programs import ClientError, Driver
from local_server import LocalServer
from support import cli, http


@pytest.fixture
def driver(version, tmp_path):
    with Driver([*fluss_command(version), "Rules"], tmp_path) as running:
        yield running


@pytest.fixture
def iceberg(tmp_path):
    with Driver([*iceberg_command(), "Catalogs"], tmp_path) as running:
        yield running


@pytest.fixture
def guarded(tmp_path, monkeypatch):
    monkeypatch.setenv("TARN_USER", "admin")
    monkeypatch.setenv("TARN_PASSWORD", "pw")
    settings = {
        "security.protocol.map": "FLUSS:SASL",
        "security.sasl.plain.credentials": "admin:pw,ann:pw,bob:pw",
        "authorizer.enabled": "true",
        "super.users": "User:admin",
    }
    with LocalServer(tmp_path, settings) as server:
        cli.create(server, "t", "id INT")
        yield server


def logged_in(driver, server, user):
    settings = {
        "client.security.protocol": "SASL",
        "client.security.sasl.mechanism": "PLAIN",
        "client.security.sasl.username": user,
        "client.security.sasl.password": "pw",
    }
    return Client(driver, server, settings)


def test_rules_that_java_makes_hold_for_java(driver, guarded):
    with logged_in(driver, guarded, "admin") as java:
        java.grant("t", user="ann", operation="WRITE")
        java.grant("t", user="bob", operation="READ")
        assert java.rules() == ["ann WRITE fluss.t", "bob READ fluss.t"]
    with logged_in(driver, guarded, "ann") as java:
        java.write("t", rows=[[1]])
        with pytest.raises(ClientError, match="AuthorizationException"):
            java.rows("t", 1)
        with pytest.raises(ClientError, match="AuthorizationException"):
            java.grant("t", user="ann", operation="READ")
    with logged_in(driver, guarded, "bob") as java:
        assert java.rows("t", 1) == [[1]]
        with pytest.raises(ClientError, match="AuthorizationException"):
            java.write("t", rows=[[2]])
    with logged_in(driver, guarded, "admin") as java:
        assert java.revoke(user="ann") == ["ann WRITE fluss.t"]
    assert guarded.run("acl", "list", "--format=csv").split()[1:] == ["bob,read,table,fluss.t,*"]


def test_icebergs_rest_client_finds_and_reads_our_tables(iceberg, guarded):
    cli.tier(guarded, "t", cli.ids(0, 3))
    guarded.run("acl", "add", "--for=ann", "--allow=read", "--table=t")
    for user, expected in [("ann", {"fluss.t": 3}), ("bob", {})]:
        token = base64.b64encode(f"{user}:pw".encode()).decode()
        settings = {"uri": http.url(guarded, "/iceberg"), "token": token}
        assert iceberg.call("countRows", settings=settings) == expected
