"""The layout of the source, and the wheel that is built from it."""

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["model", "hls", "sim", "reports"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    allowed = {f"dpdforge.{name}" for name in LAYERS[: LAYERS.index(layer) + 1]}
    for path in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            ours = {".".join(name.split(".")[:2]) for name in names if name.startswith("dpdforge")}
            assert ours <= allowed, path


def test_the_wheel_holds_every_file_in_one_package(tmp_path):
    source, expected = tmp_path / "source", set()
    for folder in (*LAYERS, "templates", "src"):
        caches = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=caches)
        files = (path for path in (source / folder).rglob("*") if path.is_file())
        expected |= {
            f"dpdforge/{path.relative_to(source)}".replace("src/dpdforge/", "") for path in files
        }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name
    } == expected


@pytest.mark.parametrize(
    ("modules", "slow"),
    [("cli", "numpy"), ("_run hls.control.image hls.design_file hls.golden", "torch")],
)
def test_what_starts_quickly_imports_nothing_slow(modules, slow):
    imports = ", ".join(f"dpdforge.{name}" for name in modules.split())
    code = f"import sys, {imports}; sys.exit('{slow}' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
