"""Real servers, each bound to the loopback address and stopped afterwards."""

import contextlib
import json
import os
import signal
import subprocess
import time

import psutil
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.needs import free_port, program

SECONDS = 240


def is_alive(pid):
    """Returns whether the process is running. A zombie is not."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def have_ended(processes):
    """Returns whether none of the processes is running."""
    return not any(is_alive(process.pid) for process in processes)


def eventually(check):
    """Calls `check` until it returns something true, and returns that. Fails after `SECONDS`."""
    deadline = time.monotonic() + SECONDS
    while True:
        with contextlib.suppress(requests.RequestException):
            result = check()
            if result:
                return result
        assert time.monotonic() < deadline
        time.sleep(0.2)


@contextlib.contextmanager
def serving(folder, name, arguments, ready, env=None):
    """Runs a server for the length of the block, and then kills it with its children.

    Args:
        folder: Its working folder, which also gets its log.
        name: The program.
        arguments: The program's arguments.
        ready: Returns something true once the server is up.
        env: Variables to add to its environment.
    """
    log = folder / f"{name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [program(name), *arguments],
            cwd=folder,
            env=os.environ | (env or {}),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def is_up():
        assert process.poll() is None, log.read_text()[-3000:]
        return ready()

    try:
        eventually(is_up)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def answers(url):
    """Returns a check, for `serving` or `eventually`, that the URL answers with success."""
    return lambda: requests.get(url, timeout=5).ok


def write_key_pair(folder, name="key"):
    """Writes a new signing key, and returns the paths of its private and its public half."""
    key = ec.generate_private_key(ec.SECP256R1())
    pem = serialization.Encoding.PEM
    private = folder / f"{name}.pem"
    public = folder / f"{name}.pub"
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    )
    public.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
    return str(private), str(public)


@contextlib.contextmanager
def mlflow(folder, root=None):
    """Yields the URL of an MLflow server. With `root`, such as s3://data/mlflow, clients write the files there."""
    port = free_port()
    if root:
        files = [f"--default-artifact-root={root}", "--no-serve-artifacts"]
    else:
        files = [f"--artifacts-destination={folder}/files"]
    storage = [f"--backend-store-uri=sqlite:///{folder}/mlflow.db", *files]
    arguments = ["server", "--host=127.0.0.1", f"--port={port}", "--workers=1", *storage]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": "", "PYTHONPATH": ""}
    # The server is installed without bytecode. Unless it may write its own, each of its processes compiles it again.
    variables = quiet | {"PYTHONDONTWRITEBYTECODE": ""}
    with serving(folder, "mlflow", arguments, answers(f"http://127.0.0.1:{port}/health"), variables):
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def s3(folder):
    """Yields the variables that point a client at an S3 server, which has the bucket `data`."""
    ports = {}
    for part in ("master", "volume", "filer", "s3"):
        ports[f"{part}.port"] = free_port()
        ports[f"{part}.port.grpc"] = free_port()
    url = f"http://127.0.0.1:{ports['s3.port']}"
    arguments = ["server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    arguments += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-master.raftHashicorp"]
    arguments += [f"-{name}={port}" for name, port in ports.items()]
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    with serving(folder, "weed", arguments, lambda: requests.get(url, timeout=5).status_code, keys):
        bucket(url).mkdir("data")
        yield keys | {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}


def bucket(url):
    """Returns a file system for the S3 server at this URL."""
    import s3fs

    options = {"client_kwargs": {"region_name": "us-east-1"}, "use_listings_cache": False}
    return s3fs.S3FileSystem(endpoint_url=url, key="test", secret="test-secret", **options)


@contextlib.contextmanager
def prometheus(folder, rules):
    """Yields the URLs of a Pushgateway, and of a Prometheus that scrapes it and evaluates the file `rules`."""
    gateway = f"127.0.0.1:{free_port()}"
    server = f"127.0.0.1:{free_port()}"
    scrape = {"job_name": "gateway", "honor_labels": True, "static_configs": [{"targets": [gateway]}]}
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (folder / "config.yaml").write_text(
        json.dumps({"global": intervals, "scrape_configs": [scrape], "rule_files": [str(rules)]})
    )
    pushed = [f"--web.listen-address={gateway}", "--persistence.file="]
    scraping = [f"--web.listen-address={server}", "--config.file=config.yaml", "--storage.tsdb.path=series"]
    with (
        serving(folder, "prometheus-pushgateway", pushed, answers(f"http://{gateway}/-/ready")),
        serving(folder, "prometheus", scraping, answers(f"http://{server}/-/ready")),
    ):
        yield f"http://{gateway}", f"http://{server}"


@contextlib.contextmanager
def kube_apiserver(folder):
    """Yields an administrator's session, with the server's address as `url`. No controller runs, and no pod.

    The token `owner-token` is that of a user with no rights yet.
    """
    store = f"http://127.0.0.1:{free_port()}"
    peer = f"http://127.0.0.1:{free_port()}"
    etcd = [f"--listen-client-urls={store}", f"--advertise-client-urls={store}", f"--listen-peer-urls={peer}"]
    etcd += [f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}", "--unsafe-no-fsync"]
    port = free_port()
    private, public = write_key_pair(folder)
    (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\nowner-token,owner,2\n")
    arguments = [
        f"--etcd-servers={store}", f"--secure-port={port}", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none", "--cert-dir=certs", "--token-auth-file=tokens.csv",
        f"--service-account-key-file={public}", f"--service-account-signing-key-file={private}",
        "--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.0.0.0/24",
        "--authorization-mode=RBAC", "--enable-garbage-collector=false",
    ]  # fmt: skip
    session = requests.Session()
    session.url = f"https://127.0.0.1:{port}"
    session.verify = str(folder / "certs/apiserver.crt")
    session.trust_env = False
    session.headers["Authorization"] = "Bearer admin-token"

    def ready():
        return (folder / "certs/apiserver.key").exists() and session.get(f"{session.url}/readyz", timeout=5).ok

    with serving(folder, "etcd", etcd, answers(f"{store}/health")), serving(folder, "kube-apiserver", arguments, ready):
        yield session
