"""An amplifier's twin at another drive level, gain and phase."""

import torch
from torch import Tensor, nn

from dpdforge.model.networks._features import rotated


class Drifted(nn.Module):
    """`gain * network(drive * x)`, with a real `drive` and a complex `gain`."""

    drive: Tensor
    gain: Tensor

    def __init__(self, network: nn.Module, drive: float = 1, gain: complex = 1) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("drive", torch.tensor(float(drive)))
        self.register_buffer("gain", torch.tensor([float(gain.real), float(gain.imag)]))

    def forward(self, x: Tensor) -> Tensor:
        return rotated(self.network(self.drive * x), self.gain)


def without_drift(twin: nn.Module) -> nn.Module:
    return twin.network if isinstance(twin, Drifted) else twin
