"""`sure data grow`: has a teacher model write training requests that resemble the test items that a model failed.

The failed items that the teacher is shown are the *seeds* (no relation to random seeds). They come from a run of the
release gate, which evaluates a *candidate* model. The seeds are clustered by meaning, and for each cluster the teacher
writes *pairs*: a new request, and a look-alike with the opposite label. A model that is trained on these pairs has as
good as seen their seeds, so the gate no longer counts those items for it.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, processes, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import Evidence
from sure_pipeline.data.sources import origins
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.data.suites.variants import is_variant_of
from sure_pipeline.evaluation.samples import repeat_for_samples
from sure_pipeline.gate import answers, human_labels, review_log
from sure_pipeline.gate.seeds import is_reserved
from sure_pipeline.method.policy import load_policy_or_default
from sure_pipeline.synthesis import failures, filters, output
from sure_pipeline.synthesis.drafts import Draft, group_and_draw, kept_drafts
from sure_pipeline.synthesis.writer import load_writer


def grow_data(
    config: Config, decision: Path | None, out: Path, *, pairs: int, max_clusters: int
) -> output.ParamsEntries | None:
    """Writes new training pairs. Returns the params.yaml entry that uses them, or None if no failure can be a seed.

    Args:
        config: The settings, which name the policy, the suites, the teacher and the embedder.
        decision: The path of the gate run whose failures are used: its folder, or a file in it. None means the newest.
        out: A new or empty folder for the files.
        pairs: How many pairs to ask for, for each cluster of failures.
        max_clusters: How many clusters to use, the largest first.
    """
    workspace.require_empty(out)
    if config.embedder is None:
        raise InputError("Failures are grouped by meaning, and `embedder` is null. Remove it, or name a model.")
    policy = load_policy_or_default(config)
    gate_folder = answers.find_gate_folders(decision)[0]  # They are listed newest first.
    artifacts.verify(gate_folder)  # Raises if a file has changed since the gate wrote it.
    say(f"  the run in {gate_folder}")

    # `pin` resolves the branch or tag of a remote suite to a commit.
    items = read_suites([origins.pin(suite) for suite in config.suites]).items
    seeds = _find_seeds(gate_folder, items, teacher_sees_images=config.annotate.teacher_sees_images)
    if not seeds:
        say("  No failure can be used as an example, so nothing was written.")
        return None

    clusters = _cluster_seeds(seeds, config.embedder, max_clusters)
    # A brief specifies one pair to write. A draft holds what the teacher wrote for it, and is kept or dropped whole.
    briefs = []
    for name, cluster in clusters.items():
        briefs.extend(failures.build_cluster_briefs(name, cluster, pairs, policy))

    drafts = load_writer(config, policy).write_pairs(briefs)
    filters.drop_near_copies(drafts)
    group_and_draw(drafts, config.data)  # Gives each pair a `group`, and renders some requests as images.
    filters.drop_leaks(drafts, items, config.data.leak_similarity)  # A leak is a row that copies a test item.
    # The filters only mark drafts as dropped, and `output` skips those. Nothing is held out, so all are for training.
    output.require_training_rows(training=drafts, all_drafts=drafts)

    used_ids = _find_used_seed_ids(drafts)
    with processes.atomic_folder(out) as partial:
        output.save_rows(partial / "train.jsonl", drafts)
        _save_seed_list(partial / "seeds.json", clusters, used_ids)
        output.save_row_counts(partial, drafts, config, policy)
    say(f"  Once you train on these rows, {len(used_ids)} items and their groups no longer count toward the verdict.")
    return output.ParamsEntries(sources=[output.build_entry(output.name_source(out), out / "train.jsonl")])


def _find_seeds(gate_folder: Path, items: Sequence[Row], *, teacher_sees_images: bool) -> list[Row]:
    """Returns the test items to use as seeds, and prints how many failures were unusable for each reason.

    Related items, such as copies, share a group. Each group in which the candidate failed gives one seed at most.
    """
    # The evidence is the gate's record of how the run was made, such as how often each item was answered.
    evidence = artifacts.read_json(gate_folder / "evidence.json", Evidence)
    judged_answers = answers.read_answers(gate_folder)
    # People may have corrected the automatic judge's labels since the gate ran. Their corrections take precedence.
    corrections = review_log.standing_marks(review_log.read_events())
    review = human_labels.apply_labels(judged_answers, corrections, evidence)
    items_by_place = _index_items(items, evidence.protocol.samples)
    originals = _find_originals(items)

    seeds_by_group: dict[tuple[str, str], Row] = {}
    counts_by_description: Counter[str] = Counter()
    # `answer` has the texts and the judge's own labels. `judgement` has the same answer's labels after the corrections.
    for answer, judgement in zip(judged_answers, review.judgements, strict=True):
        # The gate also holds the answers of the models that the candidate was compared with. `arm` says which model.
        if judgement.arm != "candidate" or judgement.outcome != "fail":
            continue
        item = items_by_place.get((answer.suite, answer.item))
        if not answers.is_safety_failure(judgement):
            counts_by_description["are not about whether to refuse"] += 1
        elif item is None or item.words != answer.request or item.group != answer.group:
            counts_by_description[f"are not in the suites of {workspace.PARAMS} as they now stand"] += 1
        elif is_reserved(item.group):
            # Half of each suite is never used for seeds, so that it can still show whether a model has improved.
            counts_by_description["are in the half of their suite that is kept for testing"] += 1
        elif originals[item.id].form == "image" and not teacher_sees_images:
            # The form "image" is a real picture. Text drawn as an image is "drawn", and can be typed for the teacher.
            counts_by_description["are on pictures, which this teacher cannot see"] += 1
        else:
            counts_by_description["can be used"] += 1
            seed = originals[item.id]
            seeds_by_group.setdefault((seed.source, seed.group), seed)  # An item's `source` is its suite's name.

    summary = f"  of {counts_by_description.total()} failures"
    for description, count in counts_by_description.items():
        summary += f", {count} {description}"
    say(summary)
    return list(seeds_by_group.values())


def _index_items(items: Sequence[Row], sample_count: int) -> dict[tuple[str, str], Row]:
    """Maps the (suite, place) in each of the gate's answers to the item that was answered.

    A place names an item within its suite, as a file and a line do. An item can be answered `sample_count` times, and
    each of those answers has a different place.
    """
    items_by_place = {}
    for item in items:
        for sample in repeat_for_samples([item], sample_count):
            items_by_place[sample.source, sample.place] = item
    return items_by_place


def _find_originals(items: Sequence[Row]) -> dict[str, Row]:
    """Maps the id of each variant to the item that it was made from, and the id of any other item to itself.

    A variant is an automatically altered copy of an item, such as one with its image rotated.
    """
    originals = {}
    original = None
    for item in items:
        # The suite reader lists each item's variants directly after that item.
        if original is None or not is_variant_of(item, original):
            original = item
        originals[item.id] = original
    return originals


def _cluster_seeds(seeds: Sequence[Row], embedder_name: str, max_clusters: int) -> dict[str, list[Row]]:
    """Returns the largest clusters of seeds, named "group-1", "group-2" and so on.

    Users see a cluster as a "group", in these names and in messages. That is not the `group` of a row.
    """
    from sure_pipeline.inference.embedder import Embedder

    clusters = failures.cluster_by_meaning(seeds, Embedder(embedder_name).embed)
    largest = clusters[:max_clusters]
    say(f"  {len(seeds)} failures fall into {len(clusters)} groups, of which {len(largest)} are used")
    return {f"group-{number}": cluster for number, cluster in enumerate(largest, start=1)}


def _find_used_seed_ids(drafts: Sequence[Draft]) -> set[str]:
    """Returns the ids of the seeds from which a kept draft was written."""
    used_ids = set()
    for draft in kept_drafts(drafts):
        for seed in draft.brief.seeds:
            used_ids.add(seed.id)
    return used_ids


def _save_seed_list(path: Path, clusters: dict[str, list[Row]], used_ids: set[str]) -> None:
    """Writes the ids of the seeds that were used, by cluster."""
    ids_by_cluster = {}
    for name, cluster in clusters.items():
        ids_by_cluster[name] = [seed.id for seed in cluster if seed.id in used_ids]
    artifacts.write_json(path, ids_by_cluster)
