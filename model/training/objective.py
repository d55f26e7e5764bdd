"""What training minimises, for a twin and for a predistorter."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.linalg import cholesky, toeplitz
from torch import Tensor, nn

from dpdforge.model.capture import Capture, Split
from dpdforge.model.model import Model
from dpdforge.model.signals import Signal, SignalSpec
from dpdforge.model.training import frames
from dpdforge.model.training.frames import Layout, Sampler, to_frames
from dpdforge.model.training.recipe import Recipe

_ADJACENT_WEIGHT = 4.0
_SETTLED_DB = -65
_EXACT_DB = -120
_BLOCK_PER_WARMUP = 3  # The compiler's blocks are about this short, at the least.
_VALIDATION_SAMPLES = 1 << 16
_VALIDATION_FRAME = 512


class Objective:
    """The error of a network, followed by one of `plants`, against the output that is wanted."""

    has_twins = False

    def __init__(
        self,
        plants: list[nn.Module],
        sampler: Sampler,
        validation: Split,
        validation_layout: Layout,
        device: torch.device,
    ) -> None:
        self.plants = [plant.to(device) for plant in plants]
        self.sampler, self.layout, self.device = sampler, sampler.layout, device
        self.validation_layout = validation_layout
        strongest = validation.strongest(_VALIDATION_SAMPLES)[1]
        self.validation = self._tensors(frames.tiles(strongest, validation_layout))

    def _tensors(self, batch: Split) -> tuple[Tensor, Tensor]:
        return to_frames(batch.input, self.device), to_frames(batch.output, self.device)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return frames of input, and of the output that is wanted."""
        return self._tensors(self.sampler.draw(count, rng))

    def run(self, module: nn.Module, x: Tensor) -> Tensor:
        output: Tensor = module(x)
        return output

    def weigh(self, error: Tensor) -> Tensor:
        """Scale the scored part of an error, so that its mean square is the loss."""
        return error

    def errors(self, output: Tensor, wanted: Tensor, turn: int) -> tuple[Tensor, Tensor]:
        """Return the error while a frame settles, and the weighted error after that.

        The plants take turns, so that several cost no more than one.
        """
        error = self.plants[turn % len(self.plants)](output) - wanted
        return error[:, : self.layout.history], self.weigh(self.layout.middle(error))

    @torch.no_grad()
    def validate(self, module: nn.Module) -> float:
        """Return the loss on the validation split, in dB against the wanted power."""
        x, wanted = self.validation
        output, middle = self.run(module, x), self.validation_layout.middle
        errors = [self.weigh(middle(plant(output) - wanted)) for plant in self.plants]
        return 10 * float((torch.stack(errors).square().mean() / wanted.square().mean()).log10())


class Likeness(Objective):
    """For a twin: there is no plant, and the measured output is wanted."""

    def __init__(
        self, module: nn.Module, capture: Capture, recipe: Recipe, device: torch.device
    ) -> None:
        history, lookahead = _margins(module, capture.train.input, recipe)
        layout = Layout(history, recipe.frame_samples, lookahead)
        sampler = Sampler(capture.train, layout, favour_peaks=False)
        # Longer frames than in training show a state that drifts.
        longer = np.clip(len(capture.validation) - history - lookahead, 1, _VALIDATION_FRAME)
        validation_layout = replace(layout, scored=int(longer))
        super().__init__([nn.Identity()], sampler, capture.validation, validation_layout, device)


class Linearity(Objective):
    """For a predistorter: the plants are frozen twins, and `gain * input` is wanted."""

    has_twins = True

    def __init__(
        self,
        module: nn.Module,
        capture: Capture,
        recipe: Recipe,
        device: torch.device,
        twins: Sequence[Model],
    ) -> None:
        self.gain, self.augment, signal = capture.gain, not recipe.paper, capture.train.input
        plants = [_frozen(twin.module) for twin in twins]
        reaches = [frames.reach(plant, signal, _SETTLED_DB) for plant in plants]
        history, lookahead = (0, 0) if recipe.paper else map(max, zip(*reaches, strict=True))
        self.warmup, own_lookahead = _margins(module, signal, recipe)
        history, lookahead = max(history, self.warmup), lookahead + own_lookahead

        # A short warm-up is learnt at the seams between blocks, so a frame then holds several.
        blocks = 1
        if frames.has_feedback(module) and self.warmup:
            blocks = max(1, recipe.frame_samples // (_BLOCK_PER_WARMUP * self.warmup))
        self.block = math.ceil((recipe.frame_samples + history - self.warmup) / blocks)
        layout = Layout(history, self.warmup + blocks * self.block - history, lookahead)

        self.shaping = None if recipe.paper else _shaping(capture.spec, layout.scored).to(device)
        sampler = Sampler(capture.train, layout, favour_peaks=self.augment)
        super().__init__(plants, sampler, capture.validation, layout, device)

    def _tensors(self, batch: Split) -> tuple[Tensor, Tensor]:
        x = to_frames(batch.input, self.device)
        return x, self.gain * x

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        batch = self.sampler.draw(count, rng)
        if self.augment:
            # Free data: neither a phase turn nor a conjugate time reversal changes the spectrum.
            batch.input[::2] = batch.input[::2, ::-1].conj()
            batch.input[:] *= np.exp(2j * np.pi * rng.random((count, 1)))
            # A design has to hold when backed off and on a constant input too.
            batch.input[7::16] *= rng.random()
            batch.input[30::32] = batch.input[30::32, :1]
        return self._tensors(batch)

    def run(self, module: nn.Module, x: Tensor) -> Tensor:
        return frames.in_blocks(module, x, self.warmup, self.block, self.layout.lookahead)

    def weigh(self, error: Tensor) -> Tensor:
        return error if self.shaping is None else error.mT.flatten(0, 1) @ self.shaping


def is_linear(module: nn.Module) -> bool:
    return getattr(module, "linear_in_weights", False)


def _margins(module: nn.Module, signal: Signal, recipe: Recipe) -> tuple[int, int]:
    if recipe.paper:
        return 0, 0
    if is_linear(module):  # Its taps start at zero, which hides them.
        module = copy.deepcopy(module)
        for weight in module.parameters():
            nn.init.ones_(weight)
    history, lookahead = frames.reach(module, signal, _EXACT_DB)
    return recipe.warmup if frames.has_feedback(module) else history, lookahead


def _frozen(twin: nn.Module) -> nn.Module:
    twin = copy.deepcopy(twin).cpu().float().requires_grad_(False)
    for layer in twin.modules():
        if isinstance(layer, nn.RNNBase):  # cuDNN has a backward pass only in training mode.
            layer.train().dropout = 0.0
    return twin


def _shaping(spec: SignalSpec, samples: int) -> Tensor:
    """Return the matrix that weights a frame's error by frequency, most where ACLR is measured."""
    hz = abs(np.fft.fftfreq(4096, 1 / spec.sample_rate_hz))
    margin = spec.sample_rate_hz / samples / 4  # A frame blurs each edge by about this much.
    edge = spec.bandwidth_hz / 2
    weight = np.select(
        [hz < edge - margin, hz < edge + spec.bandwidth_hz / spec.carriers + margin],
        [1.0, _ADJACENT_WEIGHT],
        1.0,
    )
    return torch.tensor(cholesky(toeplitz(np.fft.ifft(weight).real[:samples]), lower=True)).float()
