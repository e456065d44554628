"""A large file's digest is remembered, but never past a change."""

import hashlib
import os
from pathlib import Path
from unittest import mock

import pytest

from sure_pipeline.core import digests


@pytest.fixture
def weights(monkeypatch):
    """A file that counts as large, and as written long ago."""
    monkeypatch.setattr(digests, "_MIN_BYTES_TO_REMEMBER", 4)
    monkeypatch.setattr(digests, "SECONDS_TO_SETTLE", 0)
    file = Path("weights")
    file.write_bytes(b"first")
    return file


def test_large_weights_are_read_only_once(weights):
    with mock.patch.object(hashlib, "file_digest", wraps=hashlib.file_digest) as reading:
        results = {digests.of_file(weights) for _ in range(7)}

    assert len(results) == 1
    assert reading.call_count == 1


def test_changed_weights_are_read_again_even_with_the_same_size_and_modification_time(weights):
    digests.of_file(weights)
    before = weights.stat()
    while weights.stat().st_ctime_ns == before.st_ctime_ns:  # The file system's clock is coarse.
        weights.write_bytes(b"other")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert digests.of_file(weights) == hashlib.sha256(b"other").hexdigest()
