"""One model's reads beside transformers' batched forward, and its decoding, each against the card's ceiling."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from venire_benchmarks.card import bare, models, prompts
from venire_benchmarks.card.prompts import OPTIONS, Prompts
from venire_benchmarks.floor import seconds
from venire_benchmarks.shapes import distinct_tokens
from venire_kernels.device import INTERPRETED, Array
from venire_serving.contract import Sampling
from venire_serving.tree.batch import Batch
from venire_serving.tree.runner import Runner

ROOM = 0.75  # of the card's memory, for weights
WRONG = 0.15  # a difference that is past bfloat16's rounding
PLAIN_TOKENS = 8192  # in one of transformers' batches
STREAMS, SHARED, OWN, WRITTEN = ((1, 3), 20, 3, 4) if INTERPRETED else ((1, 32), 512, 32, 128)


def run(config: Any, work: dict[str, Prompts], ceilings: dict[str, float]) -> dict[str, Any]:
    weights = models.Weights.of(config)
    models.clear_card()
    if not INTERPRETED and weights.bytes() > ROOM * torch.cuda.mem_get_info()[0]:
        return {"skipped": "it does not fit this card"}
    model = models.build(config)
    plain = {name: _plain(model, some) for name, some in work.items()}  # first, as the runner changes the model
    models.clear_card()
    batch = Batch(Runner(model), cache_bytes=None if INTERPRETED else torch.cuda.mem_get_info()[0] // 2)
    reads = {name: _reads(batch, some, plain[name], weights, ceilings) for name, some in work.items()}
    decoding = {str(count): _decoding(batch, config.vocab_size, count, weights, ceilings) for count in STREAMS}
    return {"limits": batch.limits._asdict(), "reads": reads, "decoding": decoding, "split steps": batch.splits}


def _reads(
    batch: Batch, some: Prompts, plain: tuple[float, Array], weights: models.Weights, ceilings: dict[str, float]
) -> dict[str, float]:
    found, times = np.empty(0), []

    def work() -> None:
        nonlocal found
        found = np.array(bare.read(batch, some, OPTIONS))

    for _ in range(1 if INTERPRETED else 2):  # the first may compile
        batch.scheduler.forget()
        times.append(seconds(work))
    if not (difference := float(np.abs(found - plain[1]).max())) < WRONG:
        raise RuntimeError(f"a probability differs from transformers' by {difference:.2f}")
    taken, distinct = times[-1], distinct_tokens(some)
    return {
        "reads": len(some), "tokens": sum(map(len, some)), "distinct tokens": distinct,
        "reads a second": len(some) / taken, "times transformers": plain[0] / taken,
        "share of the matrix rate": weights.operations(distinct, len(some)) / taken / ceilings["operations a second"],
        "largest difference in probability": difference,
    }  # fmt: skip


@torch.inference_mode()
def _plain(model: PreTrainedModel, some: Prompts) -> tuple[float, Array]:
    """At its best: sorted by length, padded on the right so that it needs no mask, and with logits only at the end."""
    found = torch.empty(len(some), len(OPTIONS), device=model.device)
    options, batches = torch.tensor(OPTIONS, device=model.device), []
    for rows in _by_length(some):
        tokens = [some[row] + [0] * (len(some[rows[-1]]) - len(some[row])) for row in rows]
        ends = [len(some[row]) - 1 for row in rows]
        batches.append([torch.tensor(part, device=model.device) for part in (rows, tokens, ends)])

    def work() -> None:
        for rows, tokens, ends in batches:
            hidden = model.get_decoder()(tokens, use_cache=False).last_hidden_state
            logits = model.get_output_embeddings()(hidden[torch.arange(len(ends), device=model.device), ends])
            found[rows] = logits[:, options].float().softmax(-1)

    work()  # cuDNN makes a plan for each new shape
    return seconds(work), found.cpu().numpy()


def _by_length(some: Prompts) -> Iterator[list[int]]:
    rows: list[int] = []
    for row in sorted(range(len(some)), key=lambda row: len(some[row])):
        if rows and (len(rows) + 1) * len(some[row]) > PLAIN_TOKENS:
            yield rows
            rows = []
        rows.append(row)
    yield rows


def _decoding(batch: Batch, size: int, count: int, weights: models.Weights, ceilings: dict[str, float]) -> Any:
    """Bandwidth is counted by steps, so a draft that lands does not flatter it."""
    for _ in range(1 if INTERPRETED else 2):  # the first captures the graphs
        batch.scheduler.forget()
        sampling = Sampling(WRITTEN, temperature=1, top_p=0.9)
        writes = bare.start_writes(batch, size, prompts.replies(count, SHARED, OWN), sampling)
        while not all(write.started for write in writes):
            batch.step(bulk=False)
        steps, left = batch.steps, sum(WRITTEN - len(write.reply.written) for write in writes)
        taken = seconds(partial(bare.finish, batch, writes))
    return {
        "tokens a second": left / taken,
        "share of the bandwidth": weights.bytes() * (batch.steps - steps) / taken / ceilings["bytes a second"],
    }
