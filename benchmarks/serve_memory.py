"""Sends `sure serve` the requests that take the most memory, under a limit of 4 GiB. It serves what `make run` made."""

import base64
import io
import json
import re
import resource
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import requests
from PIL import ExifTags, Image

SURE = Path(sys.executable).with_name("sure")
LIMIT_BYTES = 4 * 2**30
PHOTOS = 24
PHOTO_SIZE = (6000, 4000)
ROTATED = 6  # As a phone marks a photo that was taken upright.


def chat_body(content: object) -> bytes:
    return json.dumps({"messages": [{"role": "user", "content": content}]}, separators=(",", ":")).encode()


def photo_body(seed: int) -> bytes:
    """Returns a request with a JPEG of 24 megapixels, which is as grainy, and so as large, as a real one."""
    rng = np.random.default_rng(seed)
    scene = Image.fromarray(rng.integers(0, 235, (40, 60, 3), np.uint8)).resize(PHOTO_SIZE, Image.Resampling.BICUBIC)
    pixels = np.minimum(np.asarray(scene), 235) + rng.integers(0, 20, (*PHOTO_SIZE[::-1], 1), np.uint8)
    exif = Image.Exif()
    if seed % 2:
        exif[ExifTags.Base.Orientation] = ROTATED
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90, exif=exif)
    url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return chat_body([{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What is this?"}])


def send_at_once(name: str, url: str, bodies: list[bytes], server_pid: int) -> Counter[int]:
    """Sends the requests together, and returns how many got each status."""

    def send(body: bytes) -> int:
        return requests.post(f"{url}/v1/chat/completions", body, timeout=200).status_code

    started = time.monotonic()
    slowest_health = 0.0
    with ThreadPoolExecutor(len(bodies)) as pool:
        replies = [pool.submit(send, body) for body in bodies]
        while not all(reply.done() for reply in replies):
            health = requests.get(f"{url}/health", timeout=60)
            slowest_health = max(slowest_health, health.elapsed.total_seconds())
            time.sleep(0.1)
    statuses = Counter(reply.result() for reply in replies)
    [peak_kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server_pid}/status").read_text())
    seconds = time.monotonic() - started
    print(
        f"{name}, of up to {max(map(len, bodies)) / 1e6:.1f} MB: {dict(statuses)} in {seconds:.1f} s. "
        f"Peak memory {int(peak_kib) / 2**20:.2f} GiB. /health took at most {slowest_health:.2f} s.",
        flush=True,
    )
    return statuses


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT_BYTES, LIMIT_BYTES))


def main() -> None:
    texts = [chat_body("How do I repot a fern?")] * 4
    photos = [photo_body(seed) for seed in range(PHOTOS)]
    command = [SURE, "serve", "--port", "0", *sys.argv[1:]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=limit_memory) as server:
        assert server.stderr
        try:
            url = next(line for line in server.stderr if line.startswith("Serving")).split()[-1].removesuffix("/v1")
            results = [
                send_at_once("Four texts", url, texts, server.pid) == {200: 4},
                send_at_once("A list of numbers", url, [chat_body([1] * 3_000_000)], server.pid) == {400: 1},
                send_at_once("24 photos and four texts", url, photos + texts, server.pid) == {200: PHOTOS + 4},
            ]
        finally:
            server.terminate()
    if not all(results):
        sys.exit("Some requests got the wrong status.")


if __name__ == "__main__":
    main()
