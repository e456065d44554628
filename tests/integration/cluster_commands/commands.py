"""Runs `sure submit` and `sure schedule` against a stand-in server, and reads what they uploaded."""

import yaml

from tests.support.driving import sure

IMAGE = f"sure@sha256:{'0' * 64}"


def submit(server, *args):
    return sure("submit", "--endpoint", server.url, "--image", IMAGE, *args)


def set_schedule(server, *args):
    return sure("schedule", "--endpoint", server.url, "--image", IMAGE, *args)


def last_upload(server):
    return server.objects["pipeline_versions"][-1]["file"]


def parse_last_upload(server):
    """Returns the pipeline's spec, and each executor's pod settings."""
    spec, platform = yaml.load_all(last_upload(server), yaml.CSafeLoader)
    return spec, platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
