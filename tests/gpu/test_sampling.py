import numpy as np
import pytest
import torch

from venire_kernels.sampling import Draws, noise, sample

SETTINGS = [(0, 1), (0, 0.5), (0.01, 1), (0.7, 1), (0.7, 0.9), (1, 0.3), (2, 0.05), (1, 0)]


def by_definition(logits, allowed, temperature, top_p, key):
    logits = np.where(allowed, logits.astype(np.float64), -np.inf)
    if not temperature:
        return logits.argmax()
    shares = np.exp((logits - logits.max()) / temperature)
    order = np.argsort(-shares)
    before = (shares[order].cumsum() - shares[order]) / shares.sum()
    nucleus = order[: max(1, (before < top_p).sum())]
    return nucleus[(logits[nucleus] / temperature + noise(key, nucleus)).argmax()]


def packed(allowed):
    bits = np.pad(allowed, ((0, 0), (0, -allowed.shape[1] % 32)), constant_values=True)  # past the end, any bit goes
    return np.packbits(bits, axis=1, bitorder="little").view(np.int32)


@pytest.mark.parametrize("width", [5, 272, 4097, 9001])
def test_a_draw_is_that_of_the_definition_in_float64(device, width):
    chance, settings = np.random.default_rng(width), SETTINGS * 3
    logits = 2 * chance.standard_normal((len(settings), width), np.float32) + 15
    allowed = chance.random(logits.shape) < chance.choice([0.01, 0.5, 1], (len(settings), 1))
    allowed[:, -1] = True
    keys = chance.integers(2**64, size=len(settings), dtype=np.uint64)
    tokens = sample(torch.from_numpy(logits).to(device), Draws(packed(allowed), *np.float32(settings).T, keys))
    rows = zip(logits, allowed, settings, keys.tolist(), strict=True)
    assert tokens.tolist() == [by_definition(row, bits, *setting, key) for row, bits, setting, key in rows]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_only_an_allowed_logit_that_is_no_number_spoils_its_row(device):
    logits = torch.tensor([[1, torch.nan, 0], [1, torch.inf, 0], [-torch.inf, -torch.inf, 5], [1, 0, torch.nan]])
    draws = Draws(np.full((4, 1), 0b011, np.int32), *np.full((2, 4), 0.01, np.float32), np.zeros(4, np.uint64))
    assert sample(logits.to(device), draws).tolist() == [-1, -1, -1, 0]
