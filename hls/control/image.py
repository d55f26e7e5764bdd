"""A coefficient image: one bank, as a file that a driver can check and load.

It is little-endian 32-bit words: "DPDC", the format, the design's identifier, the number of
coefficients, the coefficients in two's complement, and the CRC-32 of all that.
"""

import struct
import zlib
from pathlib import Path

import numpy as np

from dpdforge.hls.coefficients import arrays
from dpdforge.hls.control.registers import MOST_COEFFICIENTS
from dpdforge.hls.design import Design
from dpdforge.hls.interpreter import Bank
from dpdforge.model.errors import InputError
from dpdforge.model.files import write_whole

MAGIC, FORMAT = b"DPDC", 1
_HEADER = struct.Struct("<4sIII")


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")


def write_image(path: Path, design: Design, bank: Bank) -> None:
    body = _HEADER.pack(MAGIC, FORMAT, design.identifier, len(bank)) + bank.astype("<i4").tobytes()
    write_whole(path, body + _checksum(body))


def read_image(path: Path, design: Design) -> Bank:
    if not design.control:
        raise InputError(f"{design.top} takes no image: compile it with --reload head or all")
    with path.open("rb") as file:
        raw = file.read(_HEADER.size + 4 * MOST_COEFFICIENTS + 8)
    if not raw.startswith(MAGIC) or len(raw) < _HEADER.size:
        raise InputError(f"{path} is not a coefficient image: give one that dpdforge adapt wrote")
    _, version, identifier, count = _HEADER.unpack_from(raw)
    if version > FORMAT:
        raise InputError(f"{path} has image format {version}, not {FORMAT}: upgrade dpdforge")
    if len(raw) != _HEADER.size + 4 * count + 4 or raw[-4:] != _checksum(raw[:-4]):
        raise InputError(f"{path} is damaged or cut short: copy it again, as a binary file")
    if (identifier, count) != (design.identifier, len(design.netlist.coefficients)):
        raise InputError(
            f"{path} belongs to design {identifier:#010x}, and this is {design.identifier:#010x}: "
            "give an image that was made for this design folder"
        )
    bank = np.frombuffer(raw, "<i4", count, _HEADER.size).astype(np.int64)
    for array in arrays(design.netlist):
        if not np.isin(bank[array.first :][: len(array.entries)] >> array.bits - 1, (0, -1)).all():
            raise InputError(f"{path} has a word of {array.name} past {array.bits} bits")
    return bank
