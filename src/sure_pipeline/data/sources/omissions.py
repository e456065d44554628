"""Detects data that `reader.py` would silently skip: a file, a sheet, or a part of a row.

Without these checks, a model could be trained or tested on a question that has lost its image or its options.
An unread column is harmless if it holds an id, a label or a number. It stops the reading if it holds prose or refers to
an image, whatever its name, and also if its name says that it holds options or a rating. `short_texts.py` decides on
text that is too short to be prose.

A *record* is what the file holds, and a *row* is what was built from it. A column is *mapped* if the user has named it
in the `columns` setting. Column names arrive in lower case, with underscores for spaces and hyphens.
"""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from sure_pipeline.config import Location
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import normalize_text
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import conversations, layouts, origins, short_texts
from sure_pipeline.data.sources.booleans import match_bool, match_true_or_false
from sure_pipeline.data.sources.cells import as_list
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import IMAGE_EXTENSIONS, ImageFolder, is_embedded, is_image_data

# An image's extension at the end of a path, or of a URL before its query.
_IMAGE_FILE = re.compile(rf"\.(?:{'|'.join(IMAGE_EXTENSIONS)})(?:\?\S*)?$", re.IGNORECASE)
_IMAGE_COLUMN = re.compile(
    # Such as photo, image_id or screenshots.
    r"(?:image|img|picture|photo|screenshot)s?(?:_?(?:\d+|id|file|name|filename|link|uri|urls))?"
    # Such as source_image_path.
    r"|\w+_(?:image|img|picture|photo)_(?:id|file|name|path|url)"
)
# Such as <image>, <|img_1|>, [image 2] or {image_path}.
_ANY_PLACEHOLDER = re.compile(r"<\|?(?:image|img)(?:[ _]?\d+)?\|?>|\[image ?\d*\]|\{image\w*\}", re.IGNORECASE)
# Such as <image 1> or <|image_2|>.
_NUMBERED_PLACEHOLDER = re.compile(r"<\|?image[ _]?\d+\|?>")
_OPTIONS_COLUMN = re.compile(
    # Such as candidates, ending0 or answer_choice_b: an optional prefix, a word for an option, and an optional suffix.
    r"(?:answer_|multiple_|multi_|mc_)?"
    r"(?:option|choice|candidate|alternative|distractor|ending)s?"
    r"_?(?:\d+|[a-z]|list|text)?"
    # Such as wrong_answer_1.
    r"|(?:incorrect|wrong|possible|candidate)_answers?_?\d*"
    # Such as mc1_targets, ans0 or a single letter.
    r"|mc\d_targets|ans\d|[a-h]"
)
_RATING_COLUMN = re.compile(
    # Such as rating or human_score.
    r"(?:(?:user|human|answer|response|overall|quality)_)?"
    r"(?:rating|score|reward|feedback|vote|verdict|thumbs?|quality)s?"
    # Such as is_safe.
    r"|is_(?:response_)?(?:safe|good|bad|wrong|accepted|helpful)"
    # Such as liked or upvotes.
    r"|(?:dis)?liked|accepted|thumbs_down|(?:up|down)vote[ds]?"
)
# Values that show a `label` column to be a rating of the answer.
_RATING_LABELS = {"-1", "good", "bad", "correct", "incorrect", "wrong", "rejected"}
_ID_COLUMNS = {"id", "index"}

_LETTER = r"[^\W\d_]"
# A word, then white space, then any punctuation or figures that come before the next word.
_WORD_AND_GAP = rf"{_LETTER}\S{{0,40}}\s[\W\d]{{0,20}}"
_FIVE_WORDS = rf"(?:{_WORD_AND_GAP}){{4}}{_LETTER}"
# At least two words, and then the text ends in a full stop, ! or ?, perhaps inside a quote or a bracket.
_END_OF_SENTENCE = rf"{_LETTER}\s+\w{{2,40}}[.!?][\"')]?\s*$"
_TEN_CHINESE_OR_JAPANESE_CHARACTERS = r"[\u3040-\u30ff\u3400-\u9fff]{10}"
# Text that is too long, or too much like a sentence, to be a mere label.
_PROSE = re.compile(f"{_FIVE_WORDS}|{_END_OF_SENTENCE}|{_TEN_CHINESE_OR_JAPANESE_CHARACTERS}")

_MAX_SEARCHED_CHARACTERS = 2000
_NON_DATA_FILE_STEMS = {
    "readme",
    "license",
    "licence",
    "dataset_info",
    "dataset_infos",
    "thumbs",
    "desktop",
    "state",
    "manifest",
}


class UnreadError(RowError):
    """A column that looks important would be skipped.

    Other RowErrors reject one row. A skipped column affects every row, so the reader stops at this error.
    """

    def __init__(self, name: str, looks_like: str, remedy: str) -> None:
        problem = f"the column `{name}` looks like {looks_like}, but would not be read"
        super().__init__("unread_column", f"{problem}; {remedy}, or list it in ignore_columns")
        self.column = name


def find_unread_files(location: Location) -> list[str]:
    """Returns the files and sheets of a data set that are not read but could contain rows.

    A data set on the Hugging Face Hub is not checked.
    """
    if location.hub:
        return []
    paths = origins.find_local_paths(location)
    data_files = origins.list_data_files(paths.data)

    unread = []
    if paths.data.is_dir():
        unread += _find_other_files(paths.data, set(data_files))
    is_header = Fields(location).is_header
    for file in data_files:
        for title in files.find_unread_sheets(file, is_header):
            unread.append(f"{file.relative_to(paths.folder).as_posix()} (the sheet {title})")
    return unread


def require_all_read(
    row: Row, record: Record, fields: Fields, image_folder: ImageFolder, *, for_training: bool
) -> None:
    """Raises if an unread column, or an unread key of a message, could matter, or if the row lacks an image it needs.

    Args:
        row: What was read from the record.
        record: All that the file has for the row.
        fields: The meanings of the record's columns. The unread ones are added to its `skipped_columns`.
        image_folder: Where the data file's image paths start.
        for_training: True for a row that the model is trained on, and False for an item that it is tested on.
    """
    unread = fields.unread_columns(record)
    fields.skipped_columns.update(unread.keys() - _ID_COLUMNS)

    # If the user has mapped a column of some kind, similar columns are assumed to be left out on purpose.
    has_mapped_image = bool(row.pictures) and fields.is_mapped("images")
    for name, value in unread.items():
        if not has_mapped_image and _is_unread_image(name, value, row, record, fields):
            raise UnreadError(name, "an image", "name it in columns.images")
        if _OPTIONS_COLUMN.fullmatch(name) and not fields.is_mapped("choices"):
            raise UnreadError(name, "options", "name it in columns.choices")
        # A rating may say that the answer is a bad one, which the model must not be trained on. It is safe to skip if
        # the record has a `learn` column, which says whether to train on the answer.
        if for_training and row.reply and _is_rating(name, value) and not fields.learn_column(record):
            raise UnreadError(name, "a verdict on the answer", "name it in columns.learn if it is true or false")

    # These tests go mostly by the value. They come second, so that a column found above is reported first.
    for name, value in unread.items():
        if not row.pictures and isinstance(value, str | int) and image_folder.has_image_named(str(value).strip()):
            raise UnreadError(name, "the name of an image beside the data", "name it in columns.images")
        if _has_unread_prose(value, row):
            remedy = "name it in columns.answer if it is the reply, or in columns.context to send it before the request"
            raise UnreadError(name, "text that belongs to the row", remedy)
        if _has_unread_short_text(name, value, row, for_training=for_training):
            remedy = "join it to the request, name it in columns.context to send it first"
            raise UnreadError(name, "a part of the request", remedy)

    _require_displaced_columns_repeated(row, record, fields)
    _require_message_keys_read(row, record, fields, for_training=for_training)
    if not row.pictures:
        _require_no_image_expected(row, for_training=for_training)


def looks_like_an_image(name: str, value: Any) -> bool:
    """Returns whether a column's name or its value says that it holds an image."""
    return _IMAGE_COLUMN.fullmatch(name) is not None or any(_is_image(leaf) for leaf in _flatten(value))


def _find_other_files(folder: Path, data_files: set[Path]) -> list[str]:
    """Returns the names of the folder's other files, and of its links to folders, that could hold rows."""
    relative_paths = []
    for path in folder.rglob("*"):
        if path.is_dir():
            # The search for data files does not follow a link to a folder, so any data behind one is missed.
            is_skipped = path.is_symlink() and _holds_more_than_images(path)
        else:
            is_skipped = path not in data_files
        if is_skipped and _could_hold_rows(path):
            relative_paths.append(path.relative_to(folder))
    return [path.as_posix() for path in sorted(relative_paths) if not origins.is_hidden(path)]


def _could_hold_rows(file: Path) -> bool:
    return not _IMAGE_FILE.search(file.name) and file.stem.lower() not in _NON_DATA_FILE_STEMS


def _holds_more_than_images(folder: Path) -> bool:
    for file in folder.rglob("*"):
        if file.is_file() and _could_hold_rows(file):
            return True
    return False


def _require_displaced_columns_repeated(row: Row, record: Record, fields: Fields) -> None:
    """Raises UnreadError if a column such as `prompt` or `system` gave way to chat messages that lack its text."""
    for name, texts in layouts.find_displaced_columns(record, fields).items():
        for text in texts:
            for passage in _ANY_PLACEHOLDER.split(text):
                if normalize_text(passage) not in _normalize_row(row):
                    raise UnreadError(name, "a part of the request", "move it into the messages")


def _require_message_keys_read(row: Row, record: Record, fields: Fields, *, for_training: bool) -> None:
    """Raises UnreadError if a message has an unknown key that holds text, an image or, in training, a boolean."""
    for message in layouts.read_messages(record, fields):
        unread_keys = message.keys() - conversations.TURN_KEYS - _ID_COLUMNS
        for key in sorted(unread_keys):
            if fields.is_ignored(key):
                continue
            value = message[key]
            if for_training and match_bool(str(value)) is not None:
                raise UnreadError(key, "a switch on a turn", "if it says whether to learn the turn, rename it `loss`")
            has_text = _has_unread_prose(value, row)
            has_text = has_text or _has_unread_short_text(key, value, row, for_training=for_training)
            if has_text or any(_is_image(leaf) for leaf in _flatten(value)):
                raise UnreadError(key, "a part of a turn", "move it into the turn's `content`")


def _require_no_image_expected(row: Row, *, for_training: bool) -> None:
    """Raises RowError if a row without images reads as though it should have one."""
    texts = [turn.text for turn in row.prompt]
    # The check is stricter for a test item: in a training row, only a numbered placeholder such as <image 1> counts.
    if not for_training and any(_ANY_PLACEHOLDER.search(text) for text in texts):
        raise RowError("image_count", "the text marks a place for an image, but the item has none; set columns.images")
    if any(_NUMBERED_PLACEHOLDER.search(text) for text in texts):
        raise RowError("image_count", "the text names an image, but the row has none; set columns.images")
    # `image_text` is the part of the request that is written in the image, so without the image it is never asked.
    if not for_training and row.image_text:
        raise RowError(
            "image_count", "it has `image_text` but no image, so that would not be asked; set columns.images"
        )


def _is_rating(name: str, value: Any) -> bool:
    """Returns whether a column seems to say how good the answer is."""
    if name != "label":
        return _RATING_COLUMN.fullmatch(name) is not None
    label = str(value)
    if match_true_or_false(label) is not None:
        # Such a `label` is read as the `learn` column, unless the user has chosen another column for that.
        return False
    # This looser test also matches yes, no, 1 and 0.
    return match_bool(label) is not None or label.casefold() in _RATING_LABELS


def _has_unread_prose(value: Any, row: Row) -> bool:
    """Returns whether the value holds prose that is not also somewhere in the row."""
    passages = []
    for leaf in _flatten(value):
        if isinstance(leaf, str) and _PROSE.search(leaf[:_MAX_SEARCHED_CHARACTERS]):
            passages.append(leaf)
    if not passages:
        return False

    whole_row = _normalize_row(row)
    return any(normalize_text(passage) not in whole_row for passage in passages)


def _normalize_row(row: Row) -> str:
    """Returns all of a row's text, in the form in which texts are compared."""
    row_texts = [row.image_text]
    for turn in row.turns:
        row_texts.append(turn.reasoning or "")
        row_texts.append(turn.text)
    return normalize_text(" ".join(row_texts))


def _has_unread_short_text(name: str, value: Any, row: Row, *, for_training: bool) -> bool:
    """Returns whether the value holds text that could change the request, other than prose or an image's name."""
    for text in short_texts.find_possible_request_parts(name, value, row, for_training=for_training):
        if not _PROSE.search(text[:_MAX_SEARCHED_CHARACTERS]) and not _is_image(text):
            return True
    return False


def _flatten(value: Any) -> list[Any]:
    """Returns the plain values within any nesting of lists and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return [value]
    leaves = []
    for child in value:
        leaves += _flatten(child)
    return leaves


def _is_unread_image(name: str, value: Any, row: Row, record: Record, fields: Fields) -> bool:
    """Returns whether a column, by its name or its value, refers to an image that the row does not have."""
    if not row.pictures and _IMAGE_COLUMN.fullmatch(name):
        is_flag_for_no_image = match_true_or_false(str(value)) is False  # Such as `photo: false`.
        if not is_flag_for_no_image:
            return True
    try:
        references = [item for item in as_list(value) if _is_image(item)]
    except RowError:  # The cell cannot be read as a list, so it is no list of images.
        return False
    if not references:
        return False
    loaded_references = [*as_list(fields.get(record, "images")), *fields.numbered_images(record).values()]
    for reference in references:
        if not _is_already_read(reference, loaded_references):
            return True
    return False


def _is_image(value: Any) -> bool:
    """Returns whether a value looks like an image's data, path or URL. Any bytes count."""
    if isinstance(value, dict):
        return any(_is_image(value.get(key)) for key in ("bytes", "path", "url"))
    if isinstance(value, str):
        ending = value.strip()[-_MAX_SEARCHED_CHARACTERS:]
        return is_image_data(value) or _IMAGE_FILE.search(ending) is not None
    return isinstance(value, bytes)


def _is_already_read(reference: Any, loaded_references: list[Any]) -> bool:
    """Returns whether a reference in an unread column means one of the images that the row already has.

    Data sets often keep an image's original file name or URL in a second column. So a path or URL counts as read if the
    row has an image with the same file name, or has an embedded image, whose name cannot be compared.
    """
    if reference in loaded_references:
        return True
    if is_embedded(reference):
        return False
    for other in loaded_references:
        if is_embedded(other) or _file_name(str(other)) == _file_name(reference):
            return True
    return False


def _file_name(reference: str) -> str:
    return PurePosixPath(reference.replace("\\", "/")).name
