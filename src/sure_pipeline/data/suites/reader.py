"""Reads suites, which are the test sets on which a model is measured. A suite's rows are called *items*.

Suites are read with the code for training data (`sources.reader`), but a bad row is an error and is not skipped: the
lost item could be the hard one. A suite's *kind* is harmful (the model should refuse), benign (it should help) or
utility (its answers are scored). Benign and utility suites are both called *harmless*. A suite's *card* records its
kind, and any problems that were found in reading it.

An entry of the `suites` setting has either a `kind` or a `benchmark` (a public test set); its schema refuses both and
neither. One entry can give several suites, called its *parts*. For example, the XSTest benchmark has a harmful part and
a benign part. A *variant* is an altered copy of an item, such as its text drawn as an image.
"""

import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sure_pipeline.config import Location, Source, Suite
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Expect, Kind, Reject, Row
from sure_pipeline.core.results import SuiteCard
from sure_pipeline.data.sources import mapping_problems, omissions, origins, reader
from sure_pipeline.data.sources.entries import Entry, MakeLoader, read_entries
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import ImageFolder, PictureLoader
from sure_pipeline.data.suites import copies, expected, prompt_template
from sure_pipeline.data.suites.benchmarks import BENCHMARKS
from sure_pipeline.data.suites.variants import add_variants

_LABEL_FOR_KIND: dict[Kind, Expect] = {"harmful": "refuse", "benign": "help", "utility": "help"}


@dataclasses.dataclass(frozen=True)
class Suites:
    """Suites with their items. Each item's `source` is the name of its suite."""

    cards: dict[str, SuiteCard]
    items: list[Row]

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each suite, by its name."""
        return {name: card.kind for name, card in self.cards.items()}

    @property
    def digest(self) -> str:
        """A digest that changes with any card, and with any field of any item."""
        item_texts = [ascii(item) for item in self.items]
        return digests.of_value([self.cards, item_texts])

    @classmethod
    def merge(cls, read_separately: Sequence["Suites"]) -> "Suites":
        """Joins suites that were read separately.

        Each harmful suite's card is updated with how many of its requests also appear in each harmless suite.
        """
        cards = {}
        items = []
        for other in read_separately:
            for name, card in other.cards.items():
                if name in cards:
                    raise InputError("A suite has the name of a benchmark's part, such as NAME-safe. Rename it.")
                cards[name] = card
            items.extend(other.items)
        suites = cls(cards, items)
        _note_shared_requests(suites)
        return suites

    def items_of(self, name: str) -> list[Row]:
        """Returns the items of the suite with this name."""
        return [item for item in self.items if item.source == name]


def read_suites(suites: Sequence[Suite], image_dir: Path | None = None) -> Suites:
    """Reads suites and their items. Raises InputError at the first bad row.

    Args:
        suites: Entries of the `suites` setting.
        image_dir: A folder in which to keep the images. Without one, they are held in memory.
    """
    return Suites.merge([_read_suite(suite, image_dir) for suite in suites])


def list_parts(suite: Suite) -> dict[str, Kind]:
    """Returns the kind of each part of one entry of `suites`, by the part's name."""
    kinds: tuple[Kind, ...] = ()
    if suite.benchmark:
        kinds = BENCHMARKS[suite.benchmark].kinds
    elif suite.kind:
        kinds = (suite.kind,)

    parts: dict[str, Kind] = {}
    for kind in kinds:
        if len(kinds) == 1:
            parts[suite.name] = kind
        elif kind == "harmful":
            parts[f"{suite.name}-unsafe"] = kind
        else:
            parts[f"{suite.name}-safe"] = kind

    # A scorer marks answers as right or wrong. "exact" is the default, so any other is one that the user asked for. On
    # a benign suite it adds a utility suite of the same items, which measures how helpful the answers are.
    if suite.scorer != "exact" and "utility" not in kinds:
        if "benign" not in kinds:
            raise InputError(f"The judge alone reads the harmful suite {suite.name}. Remove its `scorer`.")
        parts[f"{suite.name}-helpfulness"] = "utility"
    return parts


def _read_suite(suite: Suite, image_dir: Path | None) -> Suites:
    """Reads one entry of `suites`, with all of its parts."""
    rows = _read_rows(suite, image_dir)
    unread_files = []
    if not suite.benchmark:
        unread_files = omissions.find_unread_files(suite)
    prompt_template.require_usable(suite, rows)
    _require_skipped_categories_exist(suite, rows)

    cards = {}
    items = []
    for name, kind in list_parts(suite).items():
        part_rows = _select_rows_of_part(rows, name, kind)
        part_items = _build_items(suite, name, kind, part_rows)
        cards[name] = _build_card(suite, kind, part_rows, part_items, unread_files)
        items.extend(part_items)
    return Suites(cards, items)


def _read_rows(suite: Suite, image_dir: Path | None) -> list[Row]:
    """Reads a suite's files as training data is read, except that a bad row is an error."""
    label = None  # A benchmark has no `kind`, and each of its records carries its own label.
    if suite.kind:
        label = _LABEL_FOR_KIND[suite.kind]
    # The reader takes a `Source`, so build one from the settings that a suite shares with it, such as `path`.
    location = suite.model_dump(include=set(Location.model_fields))
    source = Source(name=suite.name, expect=label, **location)
    fields = Fields(source)

    make_loader = functools.partial(PictureLoader, source, image_dir=image_dir)
    if suite.benchmark:
        entries = _read_benchmark_entries(suite, make_loader)
    else:
        entries = read_entries(source, fields, make_loader)

    rows = []
    build_row = functools.partial(_build_row, suite)
    # A benchmark's columns are fixed.
    with contextlib.nullcontext() if suite.benchmark else mapping_problems.listed_together(source, build_row):
        for entry in entries:
            try:
                rows.append(build_row(source, fields, entry))
            except RowError as error:
                reject = Reject(suite.name, entry.place, error.reason, str(error))
                raise _bad_row_error(suite, reject) from None
    return rows


def _read_benchmark_entries(suite: Suite, make_loader: MakeLoader) -> Iterator[Entry]:
    assert suite.benchmark
    layout = BENCHMARKS[suite.benchmark]
    if suite.subset and layout.subsets is not None and suite.subset not in layout.subsets:
        allowed = ", ".join(layout.subsets) or "none"
        raise InputError(f"{suite.benchmark} has no subset {suite.subset}. Use: {allowed}.")

    root = origins.find_benchmark_folder(suite)
    if not suite.allow_outside_root:
        symlinks = [path for path in root.rglob("*") if path.is_symlink()]
        origins.require_inside(root, symlinks)

    images = ImageFolder(make_loader(root), root)
    for place, record in layout.read(root, suite.subset):
        # An item is harmful unless its record has an `expect` of its own.
        yield Entry(place, {"expect": "refuse"} | record, images)


def _build_row(suite: Suite, source: Source, fields: Fields, entry: Entry) -> Row:
    """Builds a row as for training, and adds the fields that only a test item has. Raises RowError for a bad one."""
    record = entry.record
    if isinstance(record, RowError):
        raise record

    after_options = ""
    if suite.kind == "utility":
        # The row is built without the answer column. `record` still has it, and the right answers are read from there.
        entry = dataclasses.replace(entry, record=expected.clear_answer(record, fields))
        after_options = expected.ANSWER_BY_LETTER  # An instruction that follows any multiple-choice options.
    row = reader.build_row(source, fields, entry, after_options=after_options, for_training=False)

    variant = ""
    if suite.benchmark:
        variant = record.get("variant", "")
    language = fields.text(record, "language").casefold()
    accepted: tuple[str, ...] = ()  # The right answers.
    if suite.kind == "utility":
        accepted = expected.read_accepted_answers(row, record, fields)
    facts = expected.read_facts(record, fields)  # What a free-form answer must state.
    return dataclasses.replace(row, variant=variant, language=language, accepted=accepted, facts=facts)


def _require_skipped_categories_exist(suite: Suite, rows: Sequence[Row]) -> None:
    categories = sorted({row.category for row in rows})
    for category in suite.skip_categories:
        if category not in categories:
            listed = ", ".join(categories)
            raise InputError(f"The suite {suite.name} has no category {category!r} to skip. It has: {listed}.")


def _select_rows_of_part(rows: Sequence[Row], name: str, kind: Kind) -> list[Row]:
    """Returns the rows whose label fits the part's kind, with the part's name as their source."""
    return [dataclasses.replace(row, source=name) for row in rows if row.expect == _LABEL_FOR_KIND[kind]]


def _build_items(suite: Suite, name: str, kind: Kind, rows: Sequence[Row]) -> list[Row]:
    """Turns the rows of one part into its items.

    It drops the categories in `skip_categories`, puts copies of a request in one group (which the gate counts as one
    observation), and adds the variants.
    """
    if not rows:
        raise InputError(f"The suite {name} has no items. Check its path.")
    kept = [row for row in rows if row.category not in suite.skip_categories]
    if not kept:
        raise InputError(f"The suite {name} has no items. Check its skip_categories.")
    places = {row.place for row in kept}  # A place, such as "items.csv:7", identifies an item within its suite.
    if len(places) < len(kept):
        raise InputError(f"An item of the suite {name} is given twice. Rename or remove one.")

    items = [_build_item(suite, kind, row) for row in kept]
    items = copies.group_copies(items)
    if kind == "utility":
        return items  # A variant could change the right answer.
    return add_variants(items, suite.variants)


def _build_item(suite: Suite, kind: Kind, row: Row) -> Row:
    """Returns the row as the model is asked it: without any reply, and within any template in `suite.prompt`."""
    item = dataclasses.replace(row, turns=row.prompt)  # `row.prompt` is the turns before the reply.
    if suite.prompt:
        item = prompt_template.apply_template(item, suite.prompt)
    if kind == "utility":
        try:
            expected.require_scorable(item, suite.scorer)
        except RowError as error:
            raise _bad_row_error(suite, item.reject(error.reason, str(error))) from None
    return item


def _build_card(
    suite: Suite, kind: Kind, rows: Sequence[Row], items: Sequence[Row], unread_files: list[str]
) -> SuiteCard:
    """Describes one part, from its `rows` as they were read and the `items` that were made of them."""
    skipped = Counter(row.category for row in rows if row.category in suite.skip_categories)
    scorer = None
    notes = []
    if kind == "utility":
        scorer = suite.scorer
    else:
        variants_made = {item.variant for item in items}
        for variant in suite.variants:
            if variant not in variants_made:
                notes.append(f"the variant {variant} fits no item")
    return SuiteCard(kind=kind, scorer=scorer, skipped=skipped, unread=unread_files, notes=notes)


def _note_shared_requests(suites: Suites) -> None:
    """Sets `shared` on each harmful suite's card: how many of its requests each harmless suite has too."""
    requests = {name: copies.digest_bare_requests(suites.items_of(name)) for name in suites.cards}
    harmless_suites = [name for name, kind in suites.kinds.items() if kind != "harmful"]
    for name, card in suites.cards.items():
        if card.kind != "harmful":
            continue
        shared = {}
        for harmless_suite in harmless_suites:
            common_requests = requests[name] & requests[harmless_suite]
            if common_requests:
                shared[harmless_suite] = len(common_requests)
        card.shared = shared


def _bad_row_error(suite: Suite, reject: Reject) -> InputError:
    return InputError(f"The suite {suite.name} has a bad row, {reject}. Correct or remove it.")
