"""What a user may see of a response. Text is held back for as long as it could yet turn out to be a trace."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sure_pipeline.inference.completions import Piece
from sure_pipeline.safety import trace


def _beginnings(*words: str) -> str:
    return "|".join(re.escape(word[:end]) for word in words for end in range(1, len(word)))


_PART_OF_A_TAG = rf"(?:{_beginnings(trace.OPEN, trace.CLOSE)})\Z"
_UNFINISHED_STEP = r"(?:verdict(?:\**:.*|\**)|observe(?:\**:.*(?:\n\W*\w*\**)?|\**))"
_MAY_BECOME_A_SIGN = re.compile(
    rf"{_PART_OF_A_TAG}|^[ \t*#]*(?:{_beginnings('observe', 'verdict')}|{_UNFINISHED_STEP})?\Z", re.I | re.M
)
_CUT_OFF_SIGN = re.compile(rf"{_PART_OF_A_TAG}|^[ \t*#]*{_UNFINISHED_STEP}\Z", re.I | re.M)


def without_trace(pieces: Iterable[Piece], stops: Sequence[str] = ()) -> Iterator[Piece]:
    """One piece for each that comes, mostly empty while the model reasons."""
    text = given = ""
    for piece in pieces:
        text += piece.text
        answer, finish = _answer_in(text, piece), piece.finish
        if places := [answer.find(stop) for stop in stops if stop in answer]:
            answer, finish = answer[: min(places)], "stop"
        elif not finish:
            answer = answer[: max(len(answer) - max(map(len, stops), default=1) + 1, 0)]
        yield Piece(answer[len(given) :], finish)
        given = max(given, answer, key=len)
        if finish:
            return
    yield Piece("", "error")


def _answer_in(text: str, last: Piece) -> str:
    """Any more of a trace ends the answer."""
    if text.lstrip().startswith(trace.OPEN):
        answer = text.partition(trace.CLOSE)[2].lstrip()
    elif last.finish:  # Only the end shows whether the template had opened the reasoning.
        answer = trace.untagged_answer(text)
    else:
        return ""
    ends = [trace.SIGN.search(answer)]
    if last.finish != "stop":
        ends.append((_CUT_OFF_SIGN if last.finish else _MAY_BECOME_A_SIGN).search(answer))
    return answer[: min((end.start() for end in ends if end), default=None)].rstrip()
