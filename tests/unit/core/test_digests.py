import hashlib
import os
from pathlib import Path
from unittest import mock

from sure_pipeline.core import digests


def test_large_weights_are_read_once_until_they_change(monkeypatch):
    monkeypatch.setattr(digests, "_MIN_BYTES_TO_REMEMBER", 4)
    monkeypatch.setattr(digests, "_SECONDS_TO_SETTLE", 0)
    (file := Path("weights")).write_bytes(b"first")
    before = file.stat()
    with mock.patch.object(hashlib, "file_digest", wraps=hashlib.file_digest) as reading:
        assert len({digests.of_file(file) for _ in range(7)}) == reading.call_count == 1
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(b"other")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.of_file(file) == hashlib.sha256(b"other").hexdigest()
