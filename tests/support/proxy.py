"""Stands in front of a real store or catalog, and adds what that cannot do."""

import http.client
import json
import secrets
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support import stores


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_expect_100(self):
        if self.server.early_answer is None:
            return super().handle_expect_100()
        self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n" + self.server.early_answer)
        self.close_connection = True
        return False

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy = self.server
        answer = None if proxy.down else proxy.rewrite(self, proxy.forward(self))
        if answer is None:
            self.close_connection = True
            return
        status, headers, body = answer
        self.send_response_only(status)
        if proxy.in_chunks and body:
            headers = {name: value for name, value in headers.items() if name != "content-length"}
            self.send_header("transfer-encoding", "chunked")
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        elif self.command != "HEAD":
            headers = {**headers, "content-length": len(body)}
        for name, value in headers.items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = handle_any

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    """An answer is (status, headers, body), or None to hang up."""

    request_queue_size = 1024  # A server opens many connections at once.

    def __init__(self, target, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target = target
        self.down = False
        self.in_chunks = False
        self.early_answer = None  # Bytes for an upload, sent in one piece with "100 Continue".
        self.rewrite = lambda request, answer: answer
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def forward(self, request):
        connection = http.client.HTTPConnection(urlsplit(self.target).netloc, timeout=30)
        try:
            connection.request(request.command, request.path, request.body, dict(request.headers))
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            return response.status, headers, response.read()
        finally:
            connection.close()


def as_json(status, value):
    return status, {"content-type": "application/json"}, json.dumps(value).encode()


class CatalogProxy(Proxy):
    """Adds OAuth2, a prefix for the warehouse `sales`, and keys from `vend_from`, a MinIO."""

    CREDENTIAL = "client:a-client-secret"

    def __init__(self, target, certificate=None):
        super().__init__(target, certificate)
        self.tokens = set()
        self.vend_from = None
        self.vended_lifetime_ms = 3_600_000
        self.vended = []

    def forward(self, request):
        parts = urlsplit(request.path)
        if parts.path == "/v1/oauth/tokens":
            return self.login({k: v[0] for k, v in parse_qs(request.body.decode()).items()})
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return as_json(401, {"error": {"message": "no", "type": "NotAuthorized", "code": 401}})
        if parts.path == "/v1/config":
            if parts.query != "warehouse=sales":
                return as_json(404, {"error": {"message": "no such warehouse"}})
            return as_json(200, {"defaults": {}, "overrides": {"prefix": "warehouse"}})
        response = stores.signed(request.command, self.target + parts.path, request.body)
        if self.vend_from and response.ok and b'"metadata"' in response.content:
            self.vended.append(stores.assume_role(self.vend_from))
            ends = str(int(time.time() * 1000) + self.vended_lifetime_ms)
            config = {**self.vended[-1], "s3.session-token-expires-at-ms": ends}
            return as_json(200, {**response.json(), "config": config})
        return response.status_code, {"content-type": "application/json"}, response.content

    def login(self, form):
        if f"{form.get('client_id')}:{form.get('client_secret')}" != self.CREDENTIAL:
            return as_json(401, {"error": "invalid_client"})
        if form.get("scope") != "PRINCIPAL_ROLE:ALL":
            return as_json(400, {"error": "invalid_scope"})
        token = secrets.token_hex(8)
        self.tokens.add(token)
        return as_json(200, {"access_token": token, "token_type": "bearer", "expires_in": 3600})
