"""The one thread on which all of a process's models run.

Each thread that calls torch gets its own team of workers, and two teams would fight for the cores.
"""

import ctypes
import os
import platform
from concurrent.futures import ThreadPoolExecutor

import torch

from venire_kernels import processor
from venire_kernels.device import is_gpu
from venire_serving import precision

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def _set_up() -> None:
    torch.set_grad_enabled(False)
    if not is_gpu(precision.device()):
        _set_up_cpu()


def _set_up_cpu() -> None:
    import numba

    threads = torch.get_num_threads() if "OMP_NUM_THREADS" in os.environ else processor.usable_cores()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each layer's activations go back to the system, and are faulted in again by the next.
        for setting, size in ((_MMAP_THRESHOLD, 32 << 20), (_TRIM_THRESHOLD, 256 << 20), (_TOP_PAD, 64 << 20)):
            ctypes.CDLL(None).mallopt(setting, size)


THREAD = ThreadPoolExecutor(1, "venire-engine", _set_up)
