"""What must hold after either engine has registered a version with its data in S3."""

import shutil

from sure_pipeline.core import digests
from tests.support import services
from tests.support.driving import sure


def check_restore(folder, dataset, variables, *options):
    """Checks that `trial`'s data is restored from S3 alone, and that damage there is reported. It leaves it damaged.

    Args:
        folder: The workspace, which is also the current folder.
        dataset: The data that the version was trained on.
        variables: The environment variables that lead to the S3 server.
        *options: More options for each command.
    """

    def restore(target):
        return sure("models", "restore", "trial", target, *options)

    def assert_restore_fails(problem):
        result = restore("damaged")
        assert result.code == 1
        assert f"train.parquet is {problem}" in result.err
        assert not any((folder / "damaged").iterdir())

    shutil.rmtree(folder / ".dvc/cache")
    assert restore("whole").code == 0
    assert digests.of_files(folder / "whole") == digests.of_files(dataset)
    assert restore("whole").code == 2  # The folder is in use.
    assert sure("models", "verify", *options).code == 0

    bucket = services.bucket(variables["AWS_ENDPOINT_URL"])
    content = (dataset / "train.parquet").read_bytes()
    [stored_name] = [name for name in bucket.find(f"data/{folder.name}") if bucket.cat(name) == content]
    bucket.pipe(stored_name, content[::-1])
    assert_restore_fails("corrupt")
    bucket.rm(stored_name)
    assert_restore_fails("missing")
