"""Writes a design's `control` folder: the C header, the Python driver, the table and an image."""

from pathlib import Path

from dpdforge.hls.coefficients import arrays, trained
from dpdforge.hls.control import image
from dpdforge.hls.control.registers import register_map
from dpdforge.hls.design import Design
from dpdforge.hls.render import render

TRAINED_IMAGE = "control/trained.bin"


def write(design: Design, folder: Path) -> None:
    image.write_image(folder / TRAINED_IMAGE, design, trained(design.netlist))
    files = {"driver.h": f"{design.top}.h", "driver.py": f"{design.top}.py"}
    for template, name in (files | {"registers.md": "registers.md"}).items():
        text = render(
            f"control/{template}",
            design=design,
            map=register_map(design),
            arrays=arrays(design.netlist),
            magic=int.from_bytes(image.MAGIC, "little"),
            image_format=image.FORMAT,
        )
        (folder / "control" / name).write_text(text)
