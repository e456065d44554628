"""The few commands of `kubectl` that the tests need, for `local_cluster.py`. Each object is a folder or a link.

python local_kubectl.py CLUSTER_FOLDER KUSTOMIZE [--namespace NAME] COMMAND ...
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml


def create(folder, body):
    path = folder / body["metadata"]["name"]
    if body["kind"] == "Pod":
        volume = folder / body["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"]
        if not volume.is_dir():
            sys.exit(f'persistentvolumeclaim "{volume.name}" not found')
        path.symlink_to(volume)
    elif body["kind"] in ("PersistentVolumeClaim", "ConfigMap"):
        path.mkdir()
        for name, text in body.get("data", {}).items():
            (path / name).write_text(text)


def main(folder, kustomize, arguments):
    if arguments[0] == "--namespace":
        arguments = arguments[2:]
    match arguments:
        case ["kustomize", source]:
            os.execv(kustomize, [kustomize, "build", source])
        case ["create", "--filename", "-"]:
            create(folder, yaml.safe_load(sys.stdin))
        case ["wait", _, pod, _]:
            assert (folder / Path(pod).name).exists()
        case ["exec", "--stdin", pod, "--", *command]:
            sys.exit(subprocess.run(command, cwd=folder / pod).returncode)
        case ["delete", kind_and_name, "--wait=false"]:
            path = folder / Path(kind_and_name).name
            if path.is_symlink():
                path.unlink()
            else:
                shutil.rmtree(path)
        case _:
            sys.exit(f"This stand-in has no command {arguments}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
