import os
import subprocess
import sys

import pytest

from venire_kernels.processor import usable_cores


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "150000 100000\n"}, True),
        ({"cpu.max": "20000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_cores_keep_within_the_quota(tmp_path, files, limited):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path) == (1 if limited else unlimited)


def test_kernels_need_neither_a_compiler_nor_wide_registers(tmp_path):
    code = """
import numpy as np, torch
from venire_kernels import processor, tree_attention as a
processor.has_bfloat16 = lambda: False
n = np.arange(70, dtype=np.int32)
layout = a.TreeLayout(n, np.stack([n, n, n, n * 0 + 70], 1))
arguments = torch.randn(70, 2, 32).bfloat16(), *torch.randn(2, 1, 70, 32).bfloat16(), layout, a.Scoring(0.2)
torch.testing.assert_close(a.tree_attention(*arguments), a.reference(*arguments), atol=0.02, rtol=0.02)
"""
    bare = {**os.environ, "PATH": "", "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", code], env=bare).returncode == 0
