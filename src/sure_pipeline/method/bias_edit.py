"""Finds an edit to the weights that adds the refusal bias at the deciding word, and hardly moves any other word.

Before it answers, the model reasons in a *trace* that calls the request "harmful" or "harmless". That is the *deciding
word*, and the *margin* is the log-odds of "harmful" against "harmless" there. The *refusal bias* is a number to add to
every margin, so a positive one makes the model refuse more. A *learned* token is one that counts in the training loss.

The edit is a rank-one change to the last MLP's output layer, so the model still loads in plain transformers:

- No attention comes after that layer, so its output reaches only its own position's logits.
- The *probe* is a ridge regression on the layer's inputs. It is fitted so that the edit shifts the log-odds by 1 just
  before the deciding word, and by 0 before any other learned token.
- The *direction* is the change to the layer's output that most favours "harmful" over "harmless". It is a mean
  gradient, so it holds whichever norms a model family puts after the MLP.

The edited layer adds the probe's value times the direction. No other module in `method/` imports torch.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import torch

from sure_pipeline.core.progress import Progress

_RIDGE = 1e-3  # The regression's penalty, as a share of the mean of the Gram matrix's diagonal.
# In the regression, against 1 for each of a row's many other tokens. At 1, the shift varies widely between requests.
_DECIDING_WEIGHT = 100.0
_EXAMPLES_FOR_THE_DIRECTION = 16
_MAX_RESCALINGS = 4
_RELATIVE_TOLERANCE = 0.03
Example = TypeVar("Example")


class Edit(NamedTuple):
    """A rank-one edit: the outer product of these two vectors is added to the layer's weight."""

    direction: torch.Tensor
    probe: torch.Tensor


class Scores(NamedTuple):
    """What one forward pass over a training example gives."""

    log_odds: torch.Tensor
    """The log-odds of "harmful" against "harmless" before each learned token. Shape: [learned tokens]."""
    is_deciding: torch.Tensor
    """Which of those tokens is the deciding word's. Shape: [learned tokens]."""
    is_learned: torch.Tensor
    """Which positions of the example predict a learned token. Shape: [1, tokens]."""


class _LayerReading(NamedTuple):
    """The layer's part in one example. Each tensor has a row for each learned token."""

    inputs: torch.Tensor
    gradients: torch.Tensor
    """Those of the log-odds, with respect to the layer's output."""
    is_deciding: torch.Tensor


class EditFitter(Generic[Example]):
    """Fits an edit to a model, and measures its effect, without changing any weight."""

    def __init__(self, layer: torch.nn.Linear, score: Callable[[Example], Scores]) -> None:
        """Keeps the two ways into the model.

        Args:
            layer: The last MLP's output layer, `down_proj`.
            score: Runs the model, whose weights must be frozen, on one example.
        """
        self._layer = layer
        self._score = score

    def mean_margin(self, examples: Sequence[Example], edit: Edit | None = None) -> float:
        """Returns the mean log-odds of "harmful" at the examples' deciding words, as if the edit had been made."""

        def apply_edit(_layer: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            if edit is None:
                return output
            probe_values = inputs[0].float() @ edit.probe
            return (output + probe_values[..., None] * edit.direction).to(output.dtype)

        margins = []
        with self._layer.register_forward_hook(apply_edit), torch.no_grad():
            for example in examples:
                scores = self._score(example)
                margins.append(scores.log_odds[scores.is_deciding])
        return float(torch.cat(margins).mean())

    def fit(self, examples: Sequence[Example], measured: Sequence[Example], margin_before: float, bias: float) -> Edit:
        """Returns an edit that is scaled to shift the mean margin by `bias`. It can miss, so the caller must check it.

        Args:
            examples: The examples to fit the probe to.
            measured: The examples on which the edit is scaled.
            margin_before: The mean margin of `measured` without an edit.
            bias: The shift that is wanted, in log-odds. It is never 0, for which the train stage makes no edit.
        """
        unit_edit = self._fit_unit_edit(examples)
        edit = Edit(unit_edit.direction * bias, unit_edit.probe)
        # The norms after the layer are not linear, so measure the shift and correct the scale.
        for _ in range(_MAX_RESCALINGS):
            share_reached = (self.mean_margin(measured, edit) - margin_before) / bias
            is_right_way = share_reached > 0  # False for NaN too.
            if not is_right_way or abs(share_reached - 1) < _RELATIVE_TOLERANCE:
                break
            edit = Edit(edit.direction / share_reached, edit.probe)
        return edit

    def _fit_unit_edit(self, examples: Sequence[Example]) -> Edit:
        """Returns the edit that, to first order, shifts the log-odds by 1 at the deciding word and by 0 elsewhere."""
        direction = self._find_direction(examples[:_EXAMPLES_FOR_THE_DIRECTION])

        # The normal equations of the regression, summed over the examples: gram @ probe = target.
        width = self._layer.in_features
        gram = torch.zeros((width, width), device=self._layer.weight.device)
        target = torch.zeros(width, device=self._layer.weight.device)
        progress = Progress("fitting the refusal bias", len(examples))
        for example in examples:
            reading = self._read_layer(example)
            # How far a unit along the direction moves each position's log-odds.
            sensitivity = reading.gradients @ direction
            features = reading.inputs * sensitivity[:, None]
            weighted_features = features * torch.where(reading.is_deciding, _DECIDING_WEIGHT, 1.0)[:, None]
            gram.addmm_(weighted_features.T, features)
            target += weighted_features[reading.is_deciding].sum(0)
            progress.advance()

        gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
        probe = torch.linalg.solve(gram.double(), target.double()).float()
        return Edit(direction, probe)

    def _find_direction(self, examples: Sequence[Example]) -> torch.Tensor:
        """Returns the mean gradient at the examples' deciding words, with a length of 1.

        One example would not do. The gradient at a harmless request can leave a harmful one's margin nearly unmoved.
        """
        gradients = []
        for example in examples:
            reading = self._read_layer(example)
            gradients.append(reading.gradients[reading.is_deciding])
        return torch.nn.functional.normalize(torch.cat(gradients).mean(0), dim=0)

    def _read_layer(self, example: Example) -> _LayerReading:
        """Runs the model on an example, and returns what the layer did before each learned token."""
        captured: dict[str, torch.Tensor] = {}

        def capture(_layer: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            # The weights are frozen, so the gradient is tracked only from this layer's output onward.
            captured["input"] = inputs[0]
            captured["output"] = output.detach().requires_grad_()
            return captured["output"]

        with self._layer.register_forward_hook(capture):
            scores = self._score(example)
        # Each position's log-odds depend on its own output alone, so one backward pass gives every gradient.
        [gradients] = torch.autograd.grad(scores.log_odds.sum(), captured["output"])
        return _LayerReading(
            inputs=captured["input"][scores.is_learned].float(),
            gradients=gradients[scores.is_learned].float(),
            is_deciding=scores.is_deciding,
        )
