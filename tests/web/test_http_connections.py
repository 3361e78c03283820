"""Idle and slow HTTP clients hold no thread and hold up nobody; and HTTP/1.1's framing."""

import json
import socket
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from pathlib import Path

import pytest
from support import cli, http

MIB = 1 << 20


def head(method, table, rest="/rows", *headers):
    lines = [f"{method} /v1/databases/fluss/tables/{table}{rest} HTTP/1.1", "Host: localhost"]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


@contextmanager
def sending(server, sent):
    with socket.create_connection(("127.0.0.1", server.http_port), timeout=60) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.sendall(sent)
        yield client


def answer(client):
    response = HTTPResponse(client)
    response.begin()
    return response


def threads(server):
    return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))


def test_idle_clients_hold_no_thread_and_each_goes_on_later(server):
    cli.create(server, "t", "n INT", lake=False)
    cli.create(server, "others", "s STRING", lake=False)
    cli.create(server, "long", "s STRING", lake=False)
    row = b"x" * 1023 + b"\n"
    assert http.call("POST", http.table_url(server, "long"), data=b"s\n" + row * 12_000).ok
    before = threads(server)
    with ExitStack() as stack:

        def clients(count, sent):
            return [stack.enter_context(sending(server, sent)) for _ in range(count)]

        tails = [answer(each) for each in clients(70, head("GET", "t", "/tail"))]
        scans = [answer(each) for each in clients(20, head("GET", "long", "/rows?format=arrow"))]
        small = clients(70, head("POST", "others", "/rows", "Content-Length: 5") + b"s\na")
        # These have begun to write rows.
        start = b"s\n" + row * 1100
        large = clients(20, head("POST", "others", "/rows", f"Content-Length: {len(start) + 2}"))
        for each in large:
            each.sendall(start)
        kept_alive = clients(20, head("GET", "t", ""))
        assert all(answer(each).read() for each in kept_alive)

        cli.eventually(lambda: threads(server) <= before + 10)
        assert http.call("POST", http.table_url(server, "t"), data="n\n7\n").ok

        assert [json.loads(each.readline())["n"] for each in tails] == [7] * 70
        assert len({len(each.read()) for each in scans}) == 1
        for uploads, rows in ((small, 1), (large, 1101)):
            for each in uploads:
                each.sendall(b"b\n")
                assert json.load(answer(each))["rows_written"] == rows
        for each in kept_alive:
            each.sendall(head("GET", "t", ""))
            assert answer(each).status == 200


def test_chunks_may_be_cut_anywhere_and_be_followed_by_another_request(shared, name):
    cli.create(shared, name, "n INT", lake=False)
    request = head("POST", name, "/rows", "Transfer-Encoding: chunked", "Trailer: A")
    request += b"3;x=y\r\nn\n1\r\nb\r\n2\n345\n6789\n\r\n0\r\nA: b\r\n\r\n"
    with sending(shared, b"") as client:
        for byte in request:
            client.sendall(bytes([byte]))
            http.get(http.url(shared, "/healthz"))  # By then the server has read it.
        assert json.load(answer(client))["rows_written"] == 3
        client.sendall(request + head("GET", name, "/rows?format=csv", "Connection: close"))
        both = client.makefile("rb").read()
    assert both.count(b"HTTP/1.1 200 OK") == 2 and both.count(b"12\n345\n6789\n") == 2


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (["Content-Length: four"], b"n\n1\n"),
        (["Content-Length: -4"], b"n\n1\n"),
        (["Content-Length: 4", "Content-Length: 3"], b"n\n1\n"),
        (["Content-Length: 4", "Transfer-Encoding: chunked"], b"4\r\nn\n1\n\r\n0\r\n\r\n"),
        (["Transfer-Encoding: gzip"], b"n\n1\n"),
        (["Transfer-Encoding: chunked"], b"z\r\nn\n1\n\r\n0\r\n\r\n"),
        (["Transfer-Encoding: chunked"], b"3\r\nn\n12\r\n0\r\n\r\n"),
    ],
)
def test_a_body_whose_end_is_in_doubt_is_refused(shared, name, headers, body):
    cli.create(shared, name, "n INT", lake=False)
    with sending(shared, head("POST", name, "/rows", *headers) + body) as client:
        refusal = answer(client)
        assert (refusal.status, refusal.headers["Connection"]) == (400, "close")
    assert cli.consume(shared, name) == []


def test_a_client_that_asks_first_sends_its_body_only_if_it_can_be_taken(shared, name):
    cli.create(shared, name, "n INT", lake=False)
    asking = ("/rows", "Content-Length: 4", "Expect: 100-continue")
    with sending(shared, head("POST", "no_such_table", *asking)) as client:
        assert client.recv(100).startswith(b"HTTP/1.1 404")
    with sending(shared, head("POST", name, *asking)) as client:
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(b"n\n1\n")
        assert json.load(answer(client))["rows_written"] == 1


def test_a_bad_row_is_refused_before_the_rest_of_the_body_has_come(shared, name):
    cli.create(shared, name, "n INT", lake=False)
    start = head("POST", name, "/rows", f"Content-Length: {300 * MIB}") + b"n\n1\nx\n"
    with sending(shared, start + b"2\n" * MIB) as client:
        error = json.load(answer(client))["error"]
    assert "line 3" in error["message"] and error["rows_written"] == 1


def test_head_gives_no_body_and_keeps_the_connection(shared, name):
    cli.create(shared, name, "n INT", lake=False)
    last = head("HEAD", name, "", "Connection: close")
    with sending(shared, head("HEAD", name) + head("HEAD", name, "/tail") + last) as client:
        *heads, rest = client.makefile("rb").read().split(b"\r\n\r\n")
    assert [each[:15] for each in heads] == [b"HTTP/1.1 200 OK"] * 3 and rest == b""
