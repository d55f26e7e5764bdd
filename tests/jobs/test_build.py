import os
import shutil
import subprocess
import sys
from pathlib import Path

import dpdforge
from dpdforge.jobs.build import VERSION


def test_an_edit_makes_another_version_and_a_move_does_not(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "*.safetensors")
    shutil.copytree(Path(dpdforge.__file__).parent, tmp_path / "dpdforge", ignore=ignore)

    def version():
        command = [sys.executable, "-c", "import dpdforge.jobs.build as b; print(b.VERSION)"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert version() == VERSION
    (tmp_path / "dpdforge/hls/lowering/sums.py").write_text("")
    assert version() != VERSION
