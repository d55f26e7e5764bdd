"""What the search chooses among: architecture, size, sparsity and error budget."""

from dataclasses import dataclass, field
from functools import cache

from dpdforge.hls.budget import Budget
from dpdforge.model.networks import Architecture
from dpdforge.model.training.objective import is_linear
from dpdforge.model.training.sparsity import Sparsity, large_matrices

ARCHITECTURES = ("mp", "gmp", "qgru", "ea_ccf_attgru")
# Hidden units for a network, and taps and order for a polynomial.
SIZES = ((4, 2, 3), (6, 3, 4), (8, 5, 5), (12, 7, 5), (16, 9, 6), (22, 13, 7), (32, 17, 8))
DENSITIES = (1.0, 0.7, 0.5, 0.3)  # The share of the large matrices' weights that is kept.
ACLR_LOSSES_DB = (0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class Network:
    """One to be trained or, with no architecture here, a trained one that the search is given."""

    name: str
    architecture: Architecture | None = field(default=None, hash=False)
    sparsity: Sparsity | None = None


@dataclass(frozen=True)
class Candidate:
    """A network, and how much worse its design may be."""

    network: Network
    aclr_loss_db: float

    @property
    def name(self) -> str:
        return f"{self.network.name}_loss{self.aclr_loss_db:g}"

    @property
    def budget(self) -> Budget:
        """The two losses keep the ratio that the compiler's defaults have."""
        return Budget(self.aclr_loss_db, 2 * self.aclr_loss_db)


@cache
def network_at(name: str, size: int, density: int) -> Network:
    """Return the network at these indices into `SIZES` and `DENSITIES`."""
    hidden, taps, order = SIZES[size]
    known = Architecture(name).options
    if "hidden" in known:
        sizes = {"hidden": hidden, "channels": max(4, hidden // 2)}
    else:
        sizes = {"taps": taps, "order": order}
    options = {key: n for key, n in sizes.items() if key in known}
    architecture = Architecture(name, options)
    label = "_".join([name, *(f"{key[0]}{n}" for key, n in options.items())])
    module = architecture.build()
    prunable = sum(matrix.numel() for matrix in large_matrices(module))
    if DENSITIES[density] == 1 or is_linear(module) or not prunable:
        return Network(label, architecture)
    weights = round(DENSITIES[density] * prunable)
    return Network(f"{label}_w{weights}", architecture, Sparsity(weights))
