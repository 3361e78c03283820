"""Real object stores and a real REST catalog, on loopback and with dummy keys."""

import base64
import hashlib
import hmac
import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import requests
from local_server import free_ports
from pyarrow import fs

from support import tls

ACCESS_KEY, SECRET_KEY = "tarn-test-key", "tarn-test-secret"
ACCOUNT, ACCOUNT_KEY = "tarntest", base64.b64encode(b"a dummy key for tests").decode()


@contextmanager
def running(command, directory, prepare, **env):
    """Runs a server. `prepare` is called until it no longer fails."""
    log = directory / "log"
    with log.open("wb") as out:
        process = subprocess.Popen(
            command, stdout=out, stderr=out, cwd=directory, env={**os.environ, **env}
        )
    try:
        deadline = time.monotonic() + 90
        while True:
            try:
                prepare()
                break
            except OSError as error:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}") from error
                time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


def signed(method, url, body=b"", service="s3", headers=None):
    """A request with an AWS version 4 signature."""
    parts, now = urlsplit(url), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest = hashlib.sha256(body).hexdigest()
    own = {"host": parts.netloc, "x-amz-content-sha256": digest, "x-amz-date": now}
    names, scope = ";".join(own), f"{now[:8]}/us-east-1/{service}/aws4_request"
    lines = [f"{name}:{value}" for name, value in own.items()]
    canonical = "\n".join(
        [method, quote(parts.path or "/"), parts.query, *lines, "", names, digest]
    )
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    key = f"AWS4{SECRET_KEY}".encode()
    for step in [*scope.split("/"), text]:
        key = hmac.digest(key, step.encode(), "sha256")
    own["Authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, "
        f"Signature={key.hex()}"
    )
    return requests.request(method, url, data=body, headers={**own, **(headers or {})}, timeout=30)


def s3_reader(endpoint):
    """PyIceberg's properties, which Tarn takes too."""
    return {
        "s3.endpoint": endpoint,
        "s3.region": "us-east-1",
        "s3.access-key-id": ACCESS_KEY,
        "s3.secret-access-key": SECRET_KEY,
    }


def s3_settings(endpoint):
    """Tarn's keys for `remote.data.dir`."""
    return {**s3_reader(endpoint), "s3.path.style.access": "true"}


@contextmanager
def minio(directory):
    """Yields its URL. It has the buckets `lake` and `warehouse`."""
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"

    def prepare():
        for bucket in ("lake", "warehouse"):
            if (response := signed("PUT", f"{url}/{bucket}")).status_code != 409:
                response.raise_for_status()

    with running(
        ["minio", "server", "--address", f"127.0.0.1:{port}", "--quiet", "data"],
        directory,
        prepare,
        MINIO_ROOT_USER=ACCESS_KEY,
        MINIO_ROOT_PASSWORD=SECRET_KEY,
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
    ):
        yield url


def assume_role(url):
    """Temporary keys from MinIO's STS, as a catalog vends them."""
    form = urlencode({"Action": "AssumeRole", "Version": "2011-06-15"}).encode()
    text = signed(
        "POST", url, form, "sts", {"Content-Type": "application/x-www-form-urlencoded"}
    ).text
    tags = {
        "s3.access-key-id": "AccessKeyId",
        "s3.secret-access-key": "SecretAccessKey",
        "s3.session-token": "SessionToken",
    }
    return {key: re.search(f"<{tag}>(.*?)<", text)[1] for key, tag in tags.items()}


def s3_files(url):
    return fs.S3FileSystem(
        access_key=ACCESS_KEY, secret_key=SECRET_KEY, endpoint_override=url, region="us-east-1"
    )


def objects(url, prefix):
    """Sizes by path."""
    everything = fs.FileSelector(prefix, recursive=True, allow_not_found=True)
    found = s3_files(url).get_file_info(everything)
    return {info.path: info.size for info in found if info.is_file}


def azure_files(address):
    return fs.AzureFileSystem(
        ACCOUNT,
        account_key=ACCOUNT_KEY,
        blob_storage_authority=address,
        dfs_storage_authority=address,
        blob_storage_scheme="http",
        dfs_storage_scheme="http",
    )


def azure_sas(permissions="rwdlac"):
    """A shared access signature for the account's blobs."""
    fields = {"sp": permissions, "ss": "b", "srt": "sco", "st": "", "se": "2099-01-01T00:00:00Z"}
    fields |= {"sip": "", "spr": "", "sv": "2019-12-12"}
    text = "".join(f"{line}\n" for line in [ACCOUNT, *fields.values()])
    fields["sig"] = base64.b64encode(
        hmac.digest(base64.b64decode(ACCOUNT_KEY), text.encode(), "sha256")
    )
    return urlencode({key: value for key, value in fields.items() if value})


def certificate(directory):
    """A file with a key and a certificate for 127.0.0.1, which is its own authority."""
    parts = tls.certificate(directory, "loopback", "IP:127.0.0.1")
    pem = directory / "both.pem"
    pem.write_text("".join(Path(part).read_text() for part in parts))
    return pem


@contextmanager
def azurite(directory, pem=None):
    """Yields its host and port. It has the container `lake`. With `pem` it takes OAuth over TLS."""
    (port,) = free_ports(1)
    command = ["azurite-blob", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    command += ["--blobHost", "127.0.0.1", "--blobPort", str(port)]
    command += ["--oauth", "basic", "--cert", pem, "--key", pem] if pem else []
    container = f"http{'s' if pem else ''}://127.0.0.1:{port}/{ACCOUNT}/lake?restype=container"

    def prepare():
        requests.put(f"{container}&{azure_sas()}", verify=pem, timeout=30).raise_for_status()

    with running(command, directory, prepare, AZURITE_ACCOUNTS=f"{ACCOUNT}:{ACCOUNT_KEY}"):
        yield f"127.0.0.1:{port}"


@contextmanager
def seaweed(directory):
    """Yields the URLs of its Iceberg catalog and of its S3. The catalog's prefix is `warehouse`."""
    flags = ["s3.port.iceberg", "s3.port", "s3.port.grpc"]
    flags += [
        f"{part}.port{end}" for part in ("master", "volume", "filer") for end in ("", ".grpc")
    ]
    ports = free_ports(len(flags))
    catalog, s3 = (f"http://127.0.0.1:{port}" for port in ports[:2])
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    user = {"name": "admin", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (directory / "users.json").write_text(json.dumps({"identities": [user]}))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-s3.config=users.json", "-volume.max=100"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"]
    command += [f"-{flag}={port}" for flag, port in zip(flags, ports, strict=True)]

    def prepare():
        headers = {
            "X-Amz-Target": "S3Tables.CreateTableBucket",
            "Content-Type": "application/x-amz-json-1.1",
        }
        created = signed("POST", s3, b'{"name": "warehouse"}', "s3tables", headers)
        if created.status_code != 409:
            created.raise_for_status()
        signed("GET", f"{catalog}/v1/warehouse/namespaces").raise_for_status()

    with running(command, directory, prepare):
        yield catalog, s3
