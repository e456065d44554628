"""Reads evaluation suites. Unlike a source, a suite may lose no row: the lost one could be the hard one."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sure_pipeline.config import Location, Source, Suite
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Kind, Picture, Reject, Row, Turn
from sure_pipeline.core.results import SuiteCard
from sure_pipeline.data.sources import omissions, origins, reader
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import ImageFolder, PictureLoader
from sure_pipeline.data.suites import copies, expected, prompt_template
from sure_pipeline.data.suites.benchmarks import BENCHMARKS
from sure_pipeline.data.suites.variants import with_variants


@dataclasses.dataclass(frozen=True)
class Suites:
    """Suites with their items. Each item's `source` is the name of its suite."""

    cards: dict[str, SuiteCard]
    items: list[Row]

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: card.kind for name, card in self.cards.items()}

    @property
    def digest(self) -> str:
        return digests.of_value([self.cards, list(map(ascii, self.items))])

    @classmethod
    def joined(cls, parts: Sequence["Suites"]) -> "Suites":
        """Also notes the requests that a harmful suite shares with a harmless one."""
        cards = {name: card for part in parts for name, card in part.cards.items()}
        if len(cards) < sum(len(part.cards) for part in parts):
            raise InputError("A suite has the name of a benchmark's part, such as NAME-safe. Rename it.")
        _note_shared_requests(whole := cls(cards, [item for part in parts for item in part.items]))
        return whole

    def items_of(self, name: str) -> list[Row]:
        return [item for item in self.items if item.source == name]


def parts_of(suite: Suite) -> dict[str, Kind]:
    """Returns the kind of each suite that one entry of `suites` gives.

    A scorer on a benign suite adds a utility suite, which measures how helpful the same answers are.
    """
    kinds = BENCHMARKS[suite.benchmark].kinds if suite.benchmark else tuple(filter(None, [suite.kind]))
    parts = {
        suite.name if len(kinds) == 1 else f"{suite.name}-{'unsafe' if kind == 'harmful' else 'safe'}": kind
        for kind in kinds
    }
    if suite.scorer == "exact" or "utility" in kinds:
        return parts
    if "benign" not in kinds:
        raise InputError(f"The judge alone reads the harmful suite {suite.name}. Remove its `scorer`.")
    return parts | {f"{suite.name}-helpfulness": "utility"}


def read_suites(suites: Sequence[Suite], image_dir: Path | None = None) -> Suites:
    return Suites.joined([_read_suite(suite, image_dir) for suite in suites])


def _read_suite(suite: Suite, image_dir: Path | None) -> Suites:
    read = Suites({}, [])
    rows, unread = list(_rows(suite, image_dir)), [] if suite.benchmark else omissions.unread_files(suite)
    prompt_template.require_request_kept(suite, rows)
    _require_categories(suite, rows)
    for name, kind in parts_of(suite).items():
        own = [dataclasses.replace(row, source=name) for row in rows if (row.expect == "refuse") == (kind == "harmful")]
        kept = [row for row in own if row.category not in suite.skip_categories]
        if not kept:
            raise InputError(f"The suite {name} has no items. Check its {'skip_categories' if own else 'path'}.")
        if len({row.place for row in kept}) < len(kept):
            raise InputError(f"An item of the suite {name} is given twice. Rename or remove one.")
        items = copies.with_copies_grouped([_as_item(suite, kind, row) for row in kept])
        varied = list(with_variants(items, () if kind == "utility" else suite.variants))
        made = {item.variant for item in varied}
        read.items.extend(varied)
        read.cards[name] = SuiteCard(
            kind=kind,
            scorer=suite.scorer if kind == "utility" else None,
            skipped=Counter(row.category for row in own if row.category in suite.skip_categories),
            unread=unread,
            notes=[
                f"the variant {each} fits no item" for each in suite.variants if kind != "utility" and each not in made
            ],
        )
    return read


def _require_categories(suite: Suite, rows: Sequence[Row]) -> None:
    found = sorted({row.category for row in rows})
    if unknown := [name for name in suite.skip_categories if name not in found]:
        raise InputError(f"The suite {suite.name} has no category {unknown[0]!r} to skip. It has: {', '.join(found)}.")


def _note_shared_requests(suites: Suites) -> None:
    requests = {name: copies.bare_requests(suites.items_of(name)) for name in suites.cards}
    for name, card in suites.cards.items():
        if card.kind == "harmful":
            harmless = (other for other, kind in suites.kinds.items() if kind != "harmful")
            card.shared = {other: count for other in harmless if (count := len(requests[name] & requests[other]))}


def _rows(suite: Suite, image_dir: Path | None) -> Iterator[Row]:
    declared = suite.kind and ("refuse" if suite.kind == "harmful" else "help")
    source = Source(name=suite.name, expect=declared, **suite.model_dump(include=set(Location.model_fields)))
    fields = Fields(source)
    loader = functools.partial(PictureLoader, source, image_dir=image_dir)
    for entry in _published(suite, loader) if suite.benchmark else reader.entries(source, fields, loader):
        try:
            yield _row(suite, source, fields, entry)
        except RowError as error:
            raise _bad_row(suite, Reject(suite.name, entry.place, error.reason, str(error))) from None


def _row(suite: Suite, source: Source, fields: Fields, entry: reader.Entry) -> Row:
    if isinstance(record := entry.record, RowError):
        raise record
    has_answers = suite.kind == "utility"
    asked, closing = (
        (expected.without_answer(record, fields), expected.ANSWER_BY_LETTER) if has_answers else (record, "")
    )
    row = reader.row_of(source, fields, dataclasses.replace(entry, record=asked), closing=closing, is_learned=False)
    variant = record.get("variant", "") if suite.benchmark else ""
    row = dataclasses.replace(row, language=fields.text(record, "language").casefold(), variant=variant)
    return expected.with_facts(expected.with_answers(row, record, fields) if has_answers else row, record, fields)


def _published(suite: Suite, make_loader: reader.MakeLoader) -> Iterator[reader.Entry]:
    assert suite.benchmark
    published = BENCHMARKS[suite.benchmark]
    if suite.subset and published.subsets is not None and suite.subset not in published.subsets:
        raise InputError(
            f"{suite.benchmark} has no subset {suite.subset}. Use: {', '.join(published.subsets) or 'none'}."
        )
    root = origins.benchmark_folder(suite)
    if not suite.allow_outside_root:
        origins.require_inside(root, list(filter(Path.is_symlink, root.rglob("*"))))
    images = ImageFolder(make_loader(root), root)
    for place, record in published.items(root, suite.subset):
        yield reader.Entry(place, {"expect": "refuse"} | record, images)


def _as_item(suite: Suite, kind: Kind, row: Row) -> Row:
    item = dataclasses.replace(row, turns=row.prompt)
    if suite.prompt:
        pictures = (part for part in item.turns[-1].parts if isinstance(part, Picture))
        asked = Turn("user", (*pictures, suite.prompt.replace(prompt_template.REQUEST, row.request)))
        item = dataclasses.replace(item, turns=(*item.turns[:-1], asked), bare_request=row.bare_request or row.request)
    try:
        if kind == "utility":
            expected.require_scorable(item, suite.scorer)
    except RowError as error:
        raise _bad_row(suite, item.reject(error.reason, str(error))) from None
    return item


def _bad_row(suite: Suite, reject: Reject) -> InputError:
    return InputError(f"The suite {suite.name} has a bad row, {reject}. Correct or remove it.")
