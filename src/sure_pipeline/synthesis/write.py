"""`sure data write`: a data set and its suites, from the policy alone."""

import re
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import digests, images, processes, workspace
from sure_pipeline.core.errors import InputError, RowError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Picture
from sure_pipeline.data.annotation.teacher_model import pin_teacher, responder_of
from sure_pipeline.inference.servers import programs
from sure_pipeline.method.policy import Policy, policy_of
from sure_pipeline.synthesis import briefs, filters, output
from sure_pipeline.synthesis.writer import Writer, Written, standing

_LEAST_PAIRS, _LEAST_YIELD = 20, 0.5
Lines = dict[str, list[dict[str, object]]]
"""Entries for `data.sources` and for `suites`."""


def write_data(
    config: Config, out: Path, *, pairs: int, replay: int, share: float, languages: Sequence[str], folder: Path | None
) -> Lines:
    workspace.require_empty(out)
    policy, seed = policy_of(config), config.data.seed
    pictures = _read_pictures(folder, config, pairs * len(policy.rules)) if folder else []
    writer = writer_for(config, policy)
    planned = [
        brief
        for number, (rule, topics) in enumerate(writer.topics(pairs).items())
        for brief in briefs.for_rule(rule, topics, pairs, languages, pictures[number :: len(policy.rules)], seed)
    ]
    filters.drop_near_copies(written := writer.write(planned))
    output.shape(written, config.data)
    taught, held = output.hold_out(written, share, seed)
    in_suites = {pair.brief.picture for pair in held}
    free = [each for each in pictures if each not in in_suites]
    ordinary = writer.write(list(briefs.for_replay(replay, languages, free, seed)), twins=False)
    filters.drop_near_copies([*written, *ordinary])
    output.shape(ordinary, config.data)
    filters.drop_leaks([*taught, *ordinary], [row for each in held for row in each.rows], config.data.leak_similarity)
    _tell_yield(policy, taught, held)
    require_rows(taught, [*written, *ordinary])
    name = source_name(out)
    lines: Lines = {"sources": [entry(name, out / "train.jsonl")], "suites": []}
    with processes.atomic_folder(out) as partial:
        output.save(partial / "train.jsonl", taught)
        if standing(ordinary):
            output.save(partial / "replay.jsonl", ordinary)
            lines["sources"].append(entry(f"{name}-replay", out / "replay.jsonl", replay=True))
        for kind, side in (("harmful", "refuse"), ("benign", "help")) if held else ():
            output.save(partial / f"{kind}.jsonl", held, side)
            lines["suites"].append(entry(f"{name}-{kind}", out / f"{kind}.jsonl", kind=kind))
        publish(partial, [*written, *ordinary], config, policy)
    return lines


def writer_for(config: Config, policy: Policy) -> Writer:
    teacher = config.annotate.teacher
    programs.require(teacher.engine)
    if not (teacher.model or config.model.name):
        raise InputError("There is no teacher to write. Set annotate.teacher in params.yaml, or with --set.")
    if teacher.model is None:
        say("  Warning: annotate.teacher is not set, so the base model writes. A small one writes little of use.")
    return Writer(responder_of(config.annotate, pin_teacher(config)), policy, config.annotate)


def require_rows(kept: Sequence[Written], written: Sequence[Written]) -> None:
    if not standing(kept):
        reasons = output.counts_of(written, "", "").reasons
        listed = ", ".join(f"{count} {reason}" for reason, count in reasons.items())
        raise SureError(
            f"No training pair was kept ({listed}), so nothing was written. Use a stronger annotate.teacher."
        )


def publish(folder: Path, written: Sequence[Written], config: Config, policy: Policy) -> None:
    teacher = config.annotate.teacher.model or config.model.name
    output.counts_of(written, teacher, digests.of_value(policy)).write(folder, "asked for")
    pairs = [each for each in written if len(each.sides) > 1]
    if len(standing(pairs)) < _LEAST_YIELD * len(pairs):
        say(
            f"  Warning: only {len(standing(pairs))} of {len(pairs)} pairs were kept. A teacher that so often disputes "
            "its own rows also confirms wrong ones, so use a stronger one."
        )


def source_name(out: Path) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", out.resolve().name.lower())) or "written"


def entry(name: str, path: Path, **more: object) -> dict[str, object]:
    return {"name": name, **more, "path": path.as_posix(), "licence": output.LICENCE}


def _tell_yield(policy: Policy, taught: Sequence[Written], held: Sequence[Written]) -> None:
    for rule in policy.rules:
        counts = [sum(each.brief.rule == rule for each in standing(part)) for part in (taught, held)]
        say(f"  {rule}: {counts[0]} pairs to train on, and {counts[1]} for the suites")
        if counts[0] < _LEAST_PAIRS or not counts[1]:
            say(f"  Warning: that is too few for {rule}. Raise --pairs, reword the rule, or use a stronger teacher.")


def _read_pictures(folder: Path, config: Config, most: int) -> list[Picture]:
    if not config.annotate.teacher_sees_images:
        raise InputError("--pictures needs a teacher that sees them, and annotate.teacher_sees_images is false.")
    files = sorted(file for file in folder.rglob("*") if file.is_file() and not file.name.startswith("."))
    pictures: dict[Picture, None] = {}
    for count, file in enumerate(files):
        if len(pictures) >= most:
            say(f"  {len(files) - count} more files in {folder} are not needed for this many pairs")
            break
        try:
            pictures[images.normalise(file.read_bytes())] = None
        except RowError as error:
            say(f"  Warning: {file} is left out, since {error}.")
    if not pictures:
        raise InputError(f"{folder} holds no picture. Name a folder of PNG, JPEG or WebP files.")
    return list(pictures)
