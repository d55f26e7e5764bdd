"""Cuts a bank of coefficients into the ports that the C++ reads it through."""

from dpdforge.hls.coefficients import Array, arrays
from dpdforge.hls.netlist import Netlist

_MOST_PORT_BITS = 4096  # The widest struct that Vitis packs into one port.


def bank_ports(netlist: Netlist) -> list[Array]:
    ports = []
    for array in arrays(netlist):
        most = _MOST_PORT_BITS // array.bits
        for start in range(0, len(array.entries), most):
            name = array.name + (f"_from_{start}" if start else "")
            place = array.first + start, array.low + start * array.bits
            ports.append(Array(name, array.entries[start : start + most], array.bits, *place))
    return ports
