"""What must hold after either engine has registered a version with its data in S3."""

import shutil

from sure_pipeline.core import digests
from tests.support import services
from tests.support.driving import sure


def check_restore(folder, dataset, variables, *options):
    shutil.rmtree(folder / ".dvc/cache")

    def restored(name):
        return sure("models", "restore", "trial", name, *options)

    assert restored("whole").code == 0
    assert digests.of_files(folder / "whole") == digests.of_files(dataset)
    assert restored("whole").code == 2
    assert sure("models", "verify", *options).code == 0
    files, content = services.bucket(variables["AWS_ENDPOINT_URL"]), (dataset / "train.parquet").read_bytes()
    [stored] = [name for name in files.find(f"data/{folder.name}") if files.cat(name) == content]
    for damage, word in ((lambda: files.pipe(stored, content[::-1]), "corrupt"), (lambda: files.rm(stored), "missing")):
        damage()
        failed = restored("damaged")
        assert failed.code == 1 and f"train.parquet is {word}" in failed.err
        assert not any((folder / "damaged").iterdir())
