"""Stands in front of a real store, makes it as slow as a distant one, and counts its requests.

Unlike `proxy.Proxy` it has one thread however many requests are under way, so that it takes little
of the time that it measures.
"""

import asyncio
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from support import stores

# What `Relay.fault` may return, beside None and an answer of its own, (status, headers, body).
RESET, RESET_AFTER, STALL = "reset", "reset after the store has done it", "stall"
SLOW_DOWN = (503, {}, b"<Error><Code>SlowDown</Code><Message>Slow down.</Message></Error>")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    start: float
    end: float = 0
    sent: int = 0
    received: int = 0

    @property
    def kind(self):
        """The method, or LIST, or DELETE for one of many objects."""
        if "list-type" in self.query or self.query.get("comp") == ["list"]:
            return "LIST"
        return "DELETE" if "delete" in self.query else self.method

    @property
    def name(self):
        """The object's path, or what a listing asks for."""
        return self.query.get("prefix", [self.path])[0]


def kinds(requests):
    return Counter(request.kind for request in requests)


def depth(requests):
    """The most requests that came one after another, each after the answer to the one before."""
    count, ended = 0, 0
    for request in sorted((one for one in requests if one.end), key=lambda one: one.end):
        if request.start >= ended:
            count, ended = count + 1, request.end
    return count


def headers_of(head):
    pairs = (line.partition(":") for line in head.decode("latin-1").split("\r\n")[1:])
    return {name.lower(): value.strip() for name, _, value in pairs}


async def read_body(reader, headers):
    """As it came, with the marks of its chunks."""
    if headers.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    parts = []
    while size := int((line := await reader.readline()).partition(b";")[0], 16):
        parts += [line, await reader.readexactly(size + 2)]
    parts.append(line)
    while parts[-1] != b"\r\n":
        parts.append(await reader.readuntil(b"\r\n"))
    return b"".join(parts)


class Relay:
    """`delay` is in seconds, and can be changed. `fault` is asked about each request."""

    def __init__(self, target, delay=0.0):
        self.target, self.delay = urlsplit(target), delay
        self.requests = []
        self.fault = lambda request: None
        self._holds = []
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()
        self._started.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    @contextmanager
    def watch(self):
        """Yields a list, which at the end has the requests that began meanwhile."""
        first, seen = len(self.requests), []
        yield seen
        seen += self.requests[first:]

    @contextmanager
    def hold(self, matches):
        """Keeps back the requests that match until the end. Yields the list of them."""
        hold = (matches, [], asyncio.Event())
        self._holds.append(hold)
        try:
            yield hold[1]
        finally:
            self._holds.remove(hold)
            self._loop.call_soon_threadsafe(hold[2].set)

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._client, "127.0.0.1", backlog=1024, limit=8 << 20)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._started.set()
        await self._stop.wait()
        server.close()

    async def _client(self, reader, writer):
        store = []
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while await self._exchange(reader, writer, store):
                    await writer.drain()
        finally:
            for each in (writer, *store[1:]):
                each.transport.abort()

    async def _exchange(self, reader, writer, store):
        """Passes on one request and its answer. False if the connection is to end."""
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode("latin-1").split(" ", 2)
        parts, headers = urlsplit(target), headers_of(head)
        query = parse_qs(parts.query, keep_blank_values=True)
        request = Request(method, unquote(parts.path), query, time.monotonic())
        self.requests.append(request)
        if "expect" in headers:
            writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await read_body(reader, headers)
        request.sent = len(body)
        for matches, held, released in list(self._holds):
            if matches(request):
                held.append(request)
                await released.wait()
        await asyncio.sleep(self.delay)
        fault = self.fault(request)
        if fault == STALL:
            await reader.read()
        if fault in (RESET, STALL):
            return False
        if isinstance(fault, tuple):
            status, extra, body = fault
            lines = {**extra, "content-length": len(body)}.items()
            text = "".join(f"{name}: {value}\r\n" for name, value in lines)
            head = f"HTTP/1.1 {status} No\r\n{text}\r\n".encode()
            body = b"" if method == "HEAD" else body
        else:
            head, body = await self._ask(store, method, head, body)
        if fault == RESET_AFTER:
            return False
        request.received, request.end = len(body), time.monotonic()
        writer.writelines([head, body] if body else [head])
        return True

    async def _ask(self, store, method, head, body):
        if store and store[0].at_eof():
            store.pop().close()
            store.clear()
        if not store:
            address = self.target.hostname, self.target.port
            store += await asyncio.open_connection(*address, limit=8 << 20)
        reader, writer = store
        writer.writelines([head, body] if body else [head])
        while (answer := await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 100"):
            pass
        return answer, b"" if method == "HEAD" else await read_body(reader, headers_of(answer))


def lake_settings(url, lake_format, folder):
    """For a server whose lakes are in this folder of the bucket `lake`."""
    own = {"warehouse": f"s3://lake/{folder}", **stores.s3_settings(url)}
    settings = {f"datalake.{lake_format}.{key}": value for key, value in own.items()}
    return {"datalake.format": lake_format, **settings}
