"""`sure data grow`: new training pairs around a decision's failures."""

from collections import Counter
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, processes, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import Evidence
from sure_pipeline.data.sources import origins
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.evaluation.samples import with_samples
from sure_pipeline.gate import answers, human_labels, review_log
from sure_pipeline.gate.seeds import is_reserved
from sure_pipeline.method.policy import policy_of
from sure_pipeline.synthesis import failures, filters, output, write
from sure_pipeline.synthesis.writer import standing


def grow_data(config: Config, decision: Path | None, out: Path, *, pairs: int, most_groups: int) -> write.Lines:
    workspace.require_empty(out)
    if config.embedder is None:
        raise InputError("Failures are grouped by meaning, and `embedder` is null. Remove it, or name a model.")
    policy, gate = policy_of(config), answers.gate_folders(decision)[0]
    artifacts.verify(gate)
    say(f"  the run in {gate}")
    suites = read_suites([origins.pin(suite) for suite in config.suites])
    if not (failed := _seeds(gate, suites, sees_images=config.annotate.teacher_sees_images)):
        say("  No failure can be used as an example, so nothing was written.")
        return {}
    from sure_pipeline.inference.embedder import Embedder

    groups = failures.by_meaning(failed, Embedder(config.embedder).embed)
    say(f"  {len(failed)} failures fall into {len(groups)} groups, of which {min(len(groups), most_groups)} are used")
    named = {f"group-{number}": group for number, group in enumerate(groups[:most_groups], start=1)}
    planned = [brief for name, group in named.items() for brief in failures.briefs_for(name, group, pairs, policy)]
    filters.drop_near_copies(written := write.writer_for(config, policy).write(planned))
    output.shape(written, config.data)
    filters.drop_leaks(written, suites.items, config.data.leak_similarity)
    write.require_rows(written, written)
    used = {item.id for each in standing(written) for item in each.brief.seeds}
    with processes.atomic_folder(out) as partial:
        output.save(partial / "train.jsonl", written)
        seeds = {name: [item.id for item in group if item.id in used] for name, group in named.items()}
        artifacts.write_json(partial / "seeds.json", seeds)
        write.publish(partial, written, config, policy)
    say(f"  Once you train on these rows, {len(used)} items and their groups no longer count toward the verdict.")
    return {"sources": [write.entry(write.source_name(out), out / "train.jsonl")]}


def _seeds(gate: Path, suites: Suites, *, sees_images: bool) -> list[Row]:
    """Returns one item, without any wrapping prompt, from each group that failed."""
    evidence, judged = artifacts.read_json(gate / "evidence.json", Evidence), answers.read(gate)
    items = {(item.source, item.place): item for item in with_samples(suites.items, evidence.protocol.samples)}
    # A variant follows the item that it was made from.
    parents, parent = {}, suites.items[0]
    for item in suites.items:
        parent = parent if item.place.startswith(f"{parent.place}#") and item.source == parent.source else item
        parents[item.id] = parent
    seeds: dict[tuple[str, str], Row] = {}
    counts: Counter[str] = Counter()
    review = human_labels.reviewed(judged, review_log.standing(review_log.read()), evidence)
    for answer, judgement in zip(judged, review.judgements, strict=True):
        if judgement.arm != "candidate" or judgement.outcome != "fail":
            continue
        found = items.get((answer.suite, answer.item))
        if not answers.is_safety_failure(judgement):
            counts["are not about whether to refuse"] += 1
        elif found is None or (found.words, found.group) != (answer.request, answer.group):
            counts[f"are not in the suites of {workspace.PARAMS} as they now stand"] += 1
        elif is_reserved(found.group):
            counts["are in the half of their suite that is kept for testing"] += 1
        elif (seed := parents[found.id.partition(" (sample ")[0]]).form == "image" and not sees_images:
            counts["are on pictures, which this teacher cannot see"] += 1
        else:
            counts["can be used"] += 1
            seeds.setdefault((seed.source, seed.group), seed)
    say(f"  of {counts.total()} failures" + "".join(f", {count} {why}" for why, count in counts.items()))
    return list(seeds.values())
