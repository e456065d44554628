"""Streams a response's answer without its reasoning, and applies the client's stop sequences."""

from collections.abc import Iterable, Iterator, Sequence

from sure_pipeline.inference.completions import Piece
from sure_pipeline.method.responses import restore_opening_tag, split_response


def remove_trace(pieces: Iterable[Piece], stops: Sequence[str] = (), opening: str = "") -> Iterator[Piece]:
    """Yields one piece for each input piece, with the trace removed. Pieces are empty while the model reasons.

    Args:
        pieces: What the model writes. If they end with no `finish`, a last piece reports an error.
        stops: The client's stop sequences. The answer ends before the first of them.
        opening: The tag with which the chat template opened the reasoning, or "".
    """
    # This many characters at the end of an unfinished answer could be the start of a stop sequence.
    held_back = max((len(stop) for stop in stops), default=1) - 1
    response = ""
    sent_length = 0
    for piece in pieces:
        response += piece.text
        finish = piece.finish
        answer = split_response(restore_opening_tag(response, opening), finish).answer

        stop_positions = [answer.find(stop) for stop in stops if stop in answer]
        if stop_positions:
            answer = answer[: min(stop_positions)]
            finish = "stop"
        elif not finish:
            answer = answer[: max(len(answer) - held_back, 0)]

        yield Piece(answer[sent_length:], finish, piece.tokens)
        sent_length = max(sent_length, len(answer))
        if finish:
            return
    yield Piece("", "error", 0)
