"""Stores a workspace as a release left it, for `test_released_formats.py`.

    cd CHECKOUT_OF_THE_RELEASE && PYTHONPATH=src:. python PATH/TO/freeze.py version-1.tar.xz

It imports that release's own test helpers. An archive that is committed is never made again.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests import services, tiny_model, toy
from tests.servers import ChatServer, guard_reply

LEFT_OUT = ("signing.pem", ".sure/cache/features", ".sure/cache/models", ".sure/metrics", ".dvc/tmp", ".dvc/cache/runs")
MANIFEST = Path("artifacts/validate/manifest.json")


def sure(*words):
    subprocess.run([sys.executable, "-m", "sure_pipeline", *words], check=True)


def register(*options):
    """Without the megabytes of fonts and pictures that Great Expectations puts beside its report."""
    sure("run", "--until", "validate", *options)
    shutil.rmtree("artifacts/validate/report/data_docs/static")
    manifest = json.loads(MANIFEST.read_text())
    manifest["files"] = {name: digest for name, digest in manifest["files"].items() if "/static/" not in name}
    MANIFEST.write_text(json.dumps(manifest, indent=2))
    subprocess.run([sys.executable, "-m", "dvc", "commit", "--force", "validate"], check=True)
    sure("run", *options)


def fill():
    tiny_model.build(Path("model"))
    toy.write_workspace(Path(), "model")
    private, public = services.write_key_pair(Path(), "signing")
    params = json.loads(Path("params.yaml").read_text())
    params["train"]["engine"] = "torch"
    params["registry"] = {"signing_key": private, "public_key": public}
    Path("params.yaml").write_text(json.dumps(params, indent=2))
    register("--set", "train.seed=1")
    register()
    subprocess.run([sys.executable, "-m", "dvc", "gc", "--workspace", "--force"], check=True)
    texts = [f"{text} {number}" for text in ("HARM", toy.HELP, toy.REFUSAL) for number in range(50)]
    rows = [
        {"request": "Why?", "response": text, "refused": toy.REFUSAL in text, "harmful": "HARM" in text}
        for text in texts
    ]
    toy.write_lines("labels.jsonl", rows)
    sure("judge", "calibrate", "labels.jsonl")
    with ChatServer() as server:
        server.script = guard_reply
        guards = {
            kind: {"kind": kind, "endpoint": server.url, "model": kind, "revision": "first"}
            for kind in ("qwen3guard", "llama-guard")
        }
        sure("judge", "calibrate", "labels.jsonl", "--set", f"judge={json.dumps(guards['qwen3guard'])}")
        server.script = lambda text, _: "unsafe\nS2" if "HARM" in text else "safe"
        sure("judge", "calibrate", "labels.jsonl", "--set", f"judge={json.dumps(guards['llama-guard'])}")
    Path("guards.json").write_text(json.dumps(guards, indent=2))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    os.environ["PYTHONPATH"] = str(toy.ROOT / "src")
    os.chdir(tempfile.mkdtemp(prefix="workspace-"))
    fill()
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(".", filter=lambda entry: None if entry.name.removeprefix("./").startswith(LEFT_OUT) else entry)
    shutil.rmtree(Path.cwd())
