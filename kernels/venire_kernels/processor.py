"""What this processor can do, and how much of the machine this process may use.

A GPU needs none of this, so the libraries are imported at first use.
"""

import math
import os
from functools import cache
from pathlib import Path


@cache
def has(feature: str) -> bool:
    """Whether the processor has an instruction set, by LLVM's name for it."""
    from llvmlite import binding

    return bool(binding.get_host_cpu_features().get(feature, False))


def has_bfloat16() -> bool:
    return has("avx512bf16")


def has_int16() -> bool:
    return has("avx2")


def has_int8() -> bool:
    return has("avx512vnni")


def has_wide_registers() -> bool:
    """Thirty-two of 512 bits. AVX2's sixteen of 256 hold a quarter as many sums."""
    return has("avx512f")


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Physical cores, within the affinity mask and the container's CPU quota."""
    import psutil

    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return max(1, math.floor(min(cores, _quota(cgroup))))


def spare_bytes() -> int:
    import psutil

    return psutil.virtual_memory().available


def _quota(cgroup: Path) -> float:
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, v1
        if (cgroup / files[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            return math.inf if quota in ("max", "-1") else int(quota) / int(period)
    return math.inf
