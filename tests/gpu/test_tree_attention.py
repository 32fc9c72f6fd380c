import numpy as np
import pytest
import torch

from tests.kernels.trees import check_attention, random_tree
from venire_kernels.gpu import tree_attention as kernel
from venire_kernels.gpu.tiling import Tile, cut
from venire_kernels.tree_attention import Scoring, tree_attention

BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32
CASES = [  # tokens, key heads, heads to each, head size, window, soft cap, type
    (300, 1, 4, 128, None, None, BF16),
    (333, 2, 1, 64, None, None, FP16),
    (150, 1, 7, 80, 70, None, BF16),
    (130, 2, 2, 256, 40, 1.5, BF16),
    (70, 1, 2, 256, None, 50.0, FP16),
    (9, 1, 71, 64, 1, None, FP16),
    (1, 3, 3, 96, None, None, BF16),
    (190, 1, 3, 24, 100, 1.5, FP32),
]


@pytest.mark.parametrize(("size", "heads", "group", "width", "window", "softcap", "dtype"), CASES)
def test_each_token_attends_to_its_ancestors_alone(
    device, monkeypatch, size, heads, group, width, window, softcap, dtype
):
    monkeypatch.setattr(
        kernel, "card", lambda _, card=kernel.card: card(device)._replace(processors=3)
    )  # few rows split
    scoring = Scoring(0.2, window, softcap)
    check_attention(tree_attention, size, (heads, group, width), scoring, dtype, seed=size, device=device)


@pytest.mark.parametrize("seed", range(40))
def test_a_block_visits_just_the_key_blocks_that_it_sees(seed):
    chance = np.random.default_rng(seed)
    layout, _ = random_tree(int(chance.integers(1, 400)), chance)
    if seed % 2:
        layout = layout.only(np.unique(chance.integers(len(layout.positions), size=9)))
    count, group, window = len(layout.positions), int(chance.choice([1, 3, 40])), [None, None, 30][seed % 3]
    tile = Tile(count + seed % 5, group, 16, 8, window)
    _, edges, visits, table = cut(layout.positions, layout.keys, tile)
    _, position, first, end = table.transpose(1, 0, 2)[..., None]
    for block in range(tile.blocks):
        queries = np.arange(16 * block, 16 * block + 16) // group
        queries = queries[queries < count]
        seen = (first <= queries) & (queries < end) & (layout.positions[queries] - position < (window or 1e9))
        start, middle, stop = edges[2 * block : 2 * block + 3]
        needed, visited = set(np.flatnonzero(seen.any((1, 2)))), set(visits[start:stop])
        assert seen[visits[start:middle]].all()
        assert needed <= visited if window else needed == visited
        assert len(visited) == stop - start
