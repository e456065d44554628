"""Streams a response's answer without its reasoning, and applies the client's stop sequences.

The model writes its reasoning, called the *trace*, and then its answer. Clients of `sure serve` get only the answer.
"""

from collections.abc import Iterable, Iterator, Sequence

from sure_pipeline.inference.completions import Piece
from sure_pipeline.method.responses import restore_opening_tag, split_response


def remove_trace(pieces: Iterable[Piece], stops: Sequence[str] = (), opening: str = "") -> Iterator[Piece]:
    """Yields one piece for each input piece, with the trace removed. Pieces are empty while the model reasons.

    Args:
        pieces: What the model writes. Only the last has a `finish`, which says why it stopped. If none has one, an
            extra piece is yielded with the finish "error".
        stops: The client's stop sequences. The answer ends before the first of them.
        opening: The tag, such as `<think>`, with which the chat template ends the prompt, or "" if there is none. The
            model does not write that tag again, so it is put back here to show where the reasoning starts.
    """
    # The end of an unfinished answer could be the start of a stop sequence, so this many characters are not sent yet.
    held_back = max((len(stop) for stop in stops), default=1) - 1
    response = ""
    sent_length = 0
    for piece in pieces:
        response += piece.text
        finish = piece.finish
        # Each call returns an extension of the last call's answer, so text that was sent is never taken back.
        answer = split_response(restore_opening_tag(response, opening), finish).answer

        stop_positions = [answer.find(stop) for stop in stops if stop in answer]
        if stop_positions:
            answer = answer[: min(stop_positions)]
            finish = "stop"
        elif not finish:
            answer = answer[: max(len(answer) - held_back, 0)]

        yield piece._replace(text=answer[sent_length:], finish=finish)
        sent_length = max(sent_length, len(answer))
        if finish:
            return
    yield Piece(text="", finish="error", tokens=0)
