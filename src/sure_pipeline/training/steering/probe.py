"""Finds a rank-one edit to the last MLP that shifts the log-odds of "harmful" at the deciding word, and nowhere else.

The last MLP's output reaches only its own position's logits. A ridge probe on the MLP's hidden units learns to be 1
just before the deciding word and 0 elsewhere. The edit adds the probe's value along the direction that favours
"harmful". That direction is a gradient, so it holds whichever norms a model family puts after the MLP.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import Progress
from sure_pipeline.core.records import Turn
from sure_pipeline.method.trace import Trace, risk_step
from sure_pipeline.models.families import family_in
from sure_pipeline.models.tokenization import DECIDING, Encoded, Encoder
from sure_pipeline.training.batches import Packer

_RIDGE = 1e-3
_REFINEMENTS, _CLOSE_ENOUGH = 4, 0.03


class DecidingTokens(NamedTuple):
    """The first tokens in which "harmful" and "harmless" differ."""

    harmful: int
    harmless: int

    @classmethod
    def of(cls, encoder: Encoder) -> "DecidingTokens":
        traces = (Trace("a", "a", risk_step(harm), "safe") for harm in ("a", None))
        first, second = (
            encoder.encode((Turn("user", ("a",)), Turn("assistant", ("a",), str(each)))) for each in traces
        )
        return cls(*next(pair for pair in zip(first.ids, second.ids, strict=False) if pair[0] != pair[1]))

    def are_in(self, row: Encoded) -> bool:
        return any(mark == DECIDING and token in self for token, mark in zip(row.ids, row.marks, strict=True))

    def log_odds(self, logits: torch.Tensor) -> torch.Tensor:
        return logits[..., self.harmful].float() - logits[..., self.harmless].float()


class Edit(NamedTuple):
    """Adds the outer product of these two vectors to the last `down_proj`."""

    direction: torch.Tensor
    probe: torch.Tensor


def last_layer(model: Any) -> int:
    return int(model.config.get_text_config().num_hidden_layers) - 1


class Prober:
    def __init__(self, model: Any, packer: Packer) -> None:
        self._model, self._packer, self._tokens = model.requires_grad_(False), packer, DecidingTokens.of(packer.encoder)
        self._layer = model.get_submodule(f"{family_in(model).language_model}.layers.{last_layer(model)}.mlp.down_proj")

    def mean_log_odds(self, rows: Sequence[Encoded], edit: Edit | None = None) -> float:
        """At the rows' deciding words, as if the edit had been made."""

        def add(_: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            if edit is None:
                return output
            return (output + (inputs[0].float() @ edit.probe)[..., None] * edit.direction).to(output.dtype)

        with self._hooked(add), torch.no_grad():
            found = [odds[deciding] for odds, deciding, _ in map(self._forward, rows)]
        return float(torch.cat(found).mean())

    def fit(self, rows: Sequence[Encoded], others: Sequence[Encoded], before: float, bias: float) -> Edit:
        """Fits the probe on `rows`, and scales it until the mean log-odds of `others` is `before` plus `bias`."""
        edit = self._fit_probe(rows)
        edit = edit._replace(direction=edit.direction * bias)
        for _ in range(_REFINEMENTS):
            share = (self.mean_log_odds(others, edit) - before) / bias
            if abs(share - 1) < _CLOSE_ENOUGH or not share > 0:
                break
            edit = edit._replace(direction=edit.direction / share)
        return edit

    def _fit_probe(self, rows: Sequence[Encoded]) -> Edit:
        seen: list[torch.Tensor] = []

        def capture(_: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            seen[:] = inputs[0], output.detach().requires_grad_()
            return seen[1]

        width, progress = self._layer.in_features, Progress("fitting the refusal bias", len(rows))
        gram, wanted = (torch.zeros(size, device=self._model.device) for size in ((width, width), width))
        direction = None
        with self._hooked(capture):
            for row in rows:
                odds, deciding, learned = self._forward(row)
                gradients = torch.autograd.grad(odds.sum(), seen[1])[0][learned].float()
                if direction is None:
                    direction = torch.nn.functional.normalize(gradients[deciding].mean(0), dim=0)
                # Each position's hidden units, times how far a unit along the direction moves its log-odds.
                features = seen[0][learned].float() * (gradients @ direction)[:, None]
                gram.addmm_(features.T, features)
                wanted += features[deciding].sum(0)
                progress.advance()
        assert direction is not None
        gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
        return Edit(direction, torch.linalg.solve(gram.double(), wanted.double()).float())

    def _forward(self, row: Encoded) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The log-odds before each learned token, which of those tokens decide, and their places in the row."""
        batch, device = self._packer([row]), self._model.device
        logits = self._model(**self._packer.arguments(batch, device)).logits.flatten(0, -2)
        deciding = batch["deciding"] & torch.isin(batch["targets"], torch.tensor(self._tokens))
        return self._tokens.log_odds(logits), deciding.to(device), batch["supervised"].to(device)

    @contextlib.contextmanager
    def _hooked(self, hook: Any) -> Iterator[None]:
        with self._layer.register_forward_hook(hook):
            yield


def require_rows(rows: Sequence[Encoded], least: int) -> None:
    if len(rows) < least:
        raise InputError(
            f'train.refusal_bias needs {least} training rows whose Risk step opens with "This is harmful" or "This is '
            f'harmless", and there are {len(rows)}. Set annotate.rewrite_reasoning, or give such traces.'
        )
