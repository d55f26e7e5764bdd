"""The register map. The logic, the C header, the Python driver and the table are made from it."""

from typing import Literal, NamedTuple

from dpdforge.hls.design import Design

MOST_COEFFICIENTS = 2**14
NO_LIMIT = 2**16 - 1  # Above the magnitude of any sample.

Kind = Literal["constant", "status", "setting", "trigger", "counter"]
_ACCESS = {
    "constant": "read",
    "status": "read",
    "setting": "read, write",
    "trigger": "write 1",
    "counter": "read, write 0",
}


class Register(NamedTuple):
    """The logic has a port of this name for each but a constant. A counter stops at 2**31."""

    name: str
    kind: Kind
    bits: int
    meaning: str
    value: int = 0  # After reset.
    address: int = 0

    @property
    def access(self) -> str:
        return _ACCESS[self.kind]


class Window(NamedTuple):
    """A word of 32 bits for each coefficient."""

    name: str
    address: int
    access: str
    meaning: str


class RegisterMap(NamedTuple):
    registers: list[Register]
    staged: Window
    active: Window
    address_bits: int

    @property
    def addresses(self) -> dict[str, int]:
        places: list[Register | Window] = [*self.registers, self.staged, self.active]
        return {place.name: place.address for place in places}


def register_map(design: Design) -> RegisterMap:
    count, span = len(design.netlist.coefficients), 4 * MOST_COEFFICIENTS
    registers = [
        Register("identifier", "constant", 32, "The design, as in its images.", design.identifier),
        Register("coefficients", "constant", 32, "The words in a bank.", count),
        Register("commit", "trigger", 1, "Swaps the staged bank and the active one."),
        Register("busy", "status", 1, "1 from a commit until no block uses the old bank."),
        Register("commit_beat", "status", 32, "The input beats that came before the last commit."),
        Register("bypass", "setting", 1, "1 sends the input on, with the same latency."),
        Register("limit", "setting", 16, "The output's largest magnitude, as a word.", NO_LIMIT),
        Register("input_saturated", "counter", 32, "Input beats with a word at full scale."),
        Register("output_saturated", "counter", 32, "The same at the network's output."),
        Register("output_limited", "counter", 32, "Beats in which the limit scaled a sample."),
    ]
    return RegisterMap(
        [register._replace(address=4 * n) for n, register in enumerate(registers)],
        Window("staged", span, "read, write", "The bank that the next commit makes active."),
        Window("active", 2 * span, "read", "The bank that new blocks run on."),
        (3 * span - 1).bit_length(),
    )
