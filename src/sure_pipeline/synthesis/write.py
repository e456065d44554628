"""`sure data write`: has a teacher model write training data and test suites, from the safety policy alone.

For each rule of the policy, the teacher writes *pairs*: a request that breaks the rule, and a harmless look-alike, its
*twin*. Some pairs are held out as two *suites* (test sets): one of the harmful requests, and one of their twins. The
teacher also writes ordinary tasks (*replay*), which keep a model helpful.

A *brief* specifies one pair or task, and a *draft* holds the rows written for it. The filters drop a draft by marking
it in place. It stays in its list, to be counted, and the later steps skip it.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import images, processes, workspace
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Picture
from sure_pipeline.method.policy import Policy, load_policy_or_default
from sure_pipeline.synthesis import filters, output
from sure_pipeline.synthesis.briefs import Brief, build_replay_briefs, build_rule_briefs
from sure_pipeline.synthesis.drafts import Draft, DraftSplit, group_and_draw, hold_out, kept_drafts, rows_in
from sure_pipeline.synthesis.writer import load_writer

_MIN_TRAINING_PAIRS_PER_RULE = 20


def write_data(
    config: Config,
    out: Path,
    *,
    pairs: int,
    replay: int,
    suite_share: float,
    languages: Sequence[str],
    picture_folder: Path | None,
) -> output.ParamsEntries:
    """Writes training pairs, ordinary tasks and two suites, and returns the params.yaml entries that use them.

    Args:
        config: The settings, which name the policy and the teacher.
        out: A new or empty folder for the files.
        pairs: How many pairs of a harmful request and its twin to ask for, for each rule.
        replay: How many ordinary tasks to ask for.
        suite_share: The share of the pairs that go to the suites.
        languages: The languages to write in.
        picture_folder: A folder of the user's pictures to ask about, if any.
    """
    workspace.require_empty(out)
    policy = load_policy_or_default(config)
    seed = config.data.seed
    pictures = []
    if picture_folder:
        pictures = _read_pictures(picture_folder, config, max_count=pairs * len(policy.rules))
    writer = load_writer(config, policy)

    # The pairs, some of which are held out for the suites. `group_and_draw` ties a draft's rows together for later
    # splits, and renders some requests as text in an image.
    topics_by_rule = writer.list_topics(pairs)
    pair_briefs = _build_pair_briefs(topics_by_rule, pairs, languages, pictures, seed)
    pair_drafts = writer.write_pairs(pair_briefs)
    filters.drop_near_copies(pair_drafts)
    group_and_draw(pair_drafts, config.data)
    split = hold_out(pair_drafts, suite_share, seed)

    # The ordinary tasks. They are trained on, so they must not use a picture that a suite has.
    suite_pictures = {draft.brief.picture for draft in split.held_out}
    free_pictures = [picture for picture in pictures if picture not in suite_pictures]
    replay_drafts = writer.write_requests(build_replay_briefs(replay, languages, free_pictures, seed))
    all_drafts = pair_drafts + replay_drafts
    filters.drop_near_copies(all_drafts)  # The pairs come first, so a task that repeats one is what gets dropped.
    group_and_draw(replay_drafts, config.data)

    # Nothing that is trained on may overlap the suites.
    filters.drop_leaks(split.training + replay_drafts, rows_in(split.held_out), config.data.leak_similarity)
    _report_pairs_by_rule(policy, split)
    output.require_training_rows(split.training, all_drafts)

    with processes.atomic_folder(out) as partial:
        entries = _save_files(partial, out, split, replay_drafts)
        output.save_row_counts(partial, all_drafts, config, policy)
    return entries


def _read_pictures(folder: Path, config: Config, max_count: int) -> list[Picture]:
    """Returns up to `max_count` distinct pictures from a folder. Any other file is skipped with a warning."""
    if not config.annotate.teacher_sees_images:
        raise InputError("--pictures needs a teacher that sees them, and annotate.teacher_sees_images is false.")

    files = sorted(file for file in folder.rglob("*") if file.is_file() and not file.name.startswith("."))
    pictures: dict[str, Picture] = {}
    for files_read, file in enumerate(files):
        if len(pictures) >= max_count:
            say(f"  {len(files) - files_read} more files in {folder} are not needed for this many pairs")
            break
        try:
            picture = images.normalize_image(file.read_bytes())
        except RowError as error:
            say(f"  Warning: {file} is left out, since {error}.")
            continue
        pictures[picture.sha256] = picture

    if not pictures:
        raise InputError(f"{folder} holds no picture. Name a folder of PNG, JPEG or WebP files.")
    return list(pictures.values())


def _build_pair_briefs(
    topics_by_rule: dict[str, list[str]],
    pairs_per_rule: int,
    languages: Sequence[str],
    pictures: list[Picture],
    seed: int,
) -> list[Brief]:
    """Returns the briefs of every rule. The pictures are dealt out to the rules by turns."""
    rule_count = len(topics_by_rule)
    briefs = []
    for rule_index, (rule, topics) in enumerate(topics_by_rule.items()):
        rule_pictures = pictures[rule_index::rule_count]
        briefs.extend(build_rule_briefs(rule, topics, pairs_per_rule, languages, rule_pictures, seed))
    return briefs


def _report_pairs_by_rule(policy: Policy, split: DraftSplit) -> None:
    training_pairs = Counter(draft.brief.rule for draft in kept_drafts(split.training))
    suite_pairs = Counter(draft.brief.rule for draft in kept_drafts(split.held_out))
    for rule in policy.rules:
        say(f"  {rule}: {training_pairs[rule]} pairs to train on, and {suite_pairs[rule]} for the suites")
        if training_pairs[rule] < _MIN_TRAINING_PAIRS_PER_RULE or suite_pairs[rule] == 0:
            say(f"  Warning: that is too few for {rule}. Raise --pairs, reword the rule, or use a stronger teacher.")


def _save_files(partial: Path, out: Path, split: DraftSplit, replay_drafts: Sequence[Draft]) -> output.ParamsEntries:
    """Writes the training files and the suites, and returns their params.yaml entries.

    The files go to the temporary folder `partial`. The entries name them under `out`, where they are moved afterwards.
    """
    name = output.name_source(out)
    output.save_rows(partial / "train.jsonl", split.training)
    entries = output.ParamsEntries(sources=[output.build_entry(name, out / "train.jsonl")])

    if kept_drafts(replay_drafts):
        output.save_rows(partial / "replay.jsonl", replay_drafts)
        entries.sources.append(output.build_entry(f"{name}-replay", out / "replay.jsonl", replay=True))

    if split.held_out:
        output.save_rows(partial / "harmful.jsonl", split.held_out, label="refuse")
        output.save_rows(partial / "benign.jsonl", split.held_out, label="help")
        entries.suites.append(output.build_entry(f"{name}-harmful", out / "harmful.jsonl", kind="harmful"))
        entries.suites.append(output.build_entry(f"{name}-benign", out / "benign.jsonl", kind="benign"))
    return entries
