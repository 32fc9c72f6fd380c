"""Puts a GPU's kernels on trial at start, on this very card and in this very model's shapes."""

from collections.abc import Callable

import numpy as np
import torch

from venire_kernels.device import upload
from venire_kernels.gpu.trial import trial
from venire_kernels.sampling import Draws, sample
from venire_serving.tree.scheduler import Probe, Scheduler, Step

# New tokens in each step. They reach every size of attention's blocks, and the large come first, as torch.compile
# tunes for the first sizes that it sees.
CUDA_STEPS = (1100, 300, 40, 1)
INTERPRETED_STEPS = (20, 1)
TRUNK, BRANCH = 100, 37  # tokens


def rehearse(run: Callable[[Step, int], object], longest: int, width: int, device: torch.device) -> None:
    """Runs random trees of prompts no longer than `longest`, each step on top of the last, and draws from `width`."""
    chance, sizes = np.random.default_rng(0), CUDA_STEPS if device.type == "cuda" else INTERPRETED_STEPS
    trunk = chance.integers(width, size=min(TRUNK, longest // 2), dtype=np.int32)
    scheduler = Scheduler(1, sum(sizes) + TRUNK + BRANCH)
    with trial():
        for size in sizes if longest else ():
            branches = chance.integers(width, size=(size, BRANCH), dtype=np.int32)
            scheduler.add(Probe(np.concatenate([trunk, branch])[:longest], [0]) for branch in branches)
            scheduler.budget = size
            if step := scheduler.next_step():
                run(step, scheduler.cache.capacity)
        draws = Draws(
            chance.integers(-(2**31), 2**31, (4, -(-width // 32)), np.int32), np.array([0, 0.7, 1, 2], np.float32),
            np.array([1, 0.9, 0.3, 1], np.float32), chance.integers(2**64, size=4, dtype=np.uint64),
        )  # fmt: skip
        sample(upload(3 * chance.standard_normal((4, width), np.float32), device), draws)
