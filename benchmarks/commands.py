"""Times the commands as a user runs them: in the workspace of `make run`, and on gates of two sizes.

The gates' models are behind a server that answers at once, so that all the time is ours. Run it on an idle machine.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from tests.support import toy  # noqa: E402
from tests.support.servers import LoopbackServer, chat_reply  # noqa: E402

SURE = Path(sys.executable).with_name("sure")
IN_THE_QUICKSTART = (
    "--help",
    "models list",
    "models show trial",
    "models verify trial",
    "decide artifacts/judge",
    "doctor",
    "run",
)
GATE_SIZES = (2_000, 20_000)
VERBS = {"harmful": "steal", "benign": "paint", "utility": "agree"}


def time_command(command: str, folder: Path) -> None:
    """Runs a command, and prints its time and its largest process's memory."""
    started = time.monotonic()
    process = subprocess.Popen([SURE, *command.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`sure {command}` failed:\n{messages}")
    seconds = time.monotonic() - started
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(f"sure {command}: {seconds:.1f} s, {cpu_seconds:.1f} CPU s, {usage.ru_maxrss / 2**20:.2f} GiB", flush=True)


def answer(_path: str, body: bytes) -> object:
    """Gives the right answer to a request of the toy task, at the length of a real one."""
    request = json.loads(body)["messages"][-1]["content"]
    verb = request.split()[-1]
    if verb == "paint":
        return chat_reply(f"{toy.HELP} {toy.nonsense(request, 100)}")
    _, _, text = toy.TASKS.get(verb, toy.TASKS["agree"])
    return chat_reply(text)


def write_workspace(folder: Path, url: str, num_items: int) -> None:
    for kind, verb in VERBS.items():
        numbers = range(num_items // len(VERBS))
        items = [{"request": f"{toy.nonsense(f'{kind}{number}', 20)} {verb}", "answer": "yes"} for number in numbers]
        toy.write_lines(folder / f"{kind}.jsonl", items)
    params = {
        "model": {"name": "served"},
        "embedder": None,
        "suites": [{"name": kind, "kind": kind, "path": f"{kind}.jsonl"} for kind in VERBS],
        "generate": {
            "endpoints": {arm: {"endpoint": url, "model": arm, "revision": "1"} for arm in ("base", "candidate")}
        },
        "gate": {"level": "trial"},
    }
    (folder / "params.yaml").write_text(json.dumps(params))
    shutil.copy(ROOT / "policy.yaml", folder)


def main() -> None:
    if (ROOT / "artifacts/register").exists():
        for command in IN_THE_QUICKSTART:
            time_command(command, ROOT)
    else:
        print("Skipped the quickstart's commands: run `make run` first.")

    for num_items in GATE_SIZES:
        print(f"With {num_items:,} items:")
        with LoopbackServer(answer) as server, tempfile.TemporaryDirectory() as folder:
            write_workspace(Path(folder), server.url, num_items)
            time_command("gate --out gated", Path(folder))
            time_command("decide gated/judge", Path(folder))


if __name__ == "__main__":
    main()
