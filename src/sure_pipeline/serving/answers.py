"""Streams a response's answer without its reasoning, and applies the client's stop sequences."""

from collections.abc import Iterable, Iterator, Sequence

from sure_pipeline.inference.completions import Piece
from sure_pipeline.method.responses import restore_opening_tag, split_response


def without_trace(pieces: Iterable[Piece], stops: Sequence[str] = (), opening: str = "") -> Iterator[Piece]:
    """Yields one piece for each input piece, with the trace removed. Pieces are empty while the model reasons."""
    text = given = ""
    for piece in pieces:
        text += piece.text
        answer, finish = split_response(restore_opening_tag(text, opening), piece.finish).answer, piece.finish
        if places := [answer.find(stop) for stop in stops if stop in answer]:
            answer, finish = answer[: min(places)], "stop"
        elif not finish:
            answer = answer[: max(len(answer) - max(map(len, stops), default=1) + 1, 0)]
        yield Piece(answer[len(given) :], finish, piece.tokens)
        given = max(given, answer, key=len)
        if finish:
            return
    yield Piece("", "error", 0)
