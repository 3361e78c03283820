"""The HTTP port, and its OpenAPI file."""

import json

import requests
from local_server import ROOT

OPENAPI = json.loads((ROOT / "web" / "openapi.json").read_text())
OPERATIONS = {
    (method.upper(), pattern): operation
    for pattern, methods in OPENAPI["paths"].items()
    for method, operation in methods.items()
}


def resolved(node):
    if "$ref" not in node:
        return node
    *_, kind, name = node["$ref"].split("/")
    return OPENAPI["components"][kind][name]


def url(server, path):
    return f"http://127.0.0.1:{server.http_port}{path}"


def table_url(server, table, rest="/rows"):
    return url(server, f"/v1/databases/fluss/tables/{table}{rest}")


def call(method, address, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, address, timeout=60, **options)


def get(address, **params):
    response = call("GET", address, params=params)
    assert response.status_code == 200, response.text
    return response


def error(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]
