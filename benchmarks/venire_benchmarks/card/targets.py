"""Sets a result beside what the engine aims for on an H100."""

from collections.abc import Iterator
from typing import Any

from venire_benchmarks.shapes import SHAPES


def compare(result: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(("figure", "measured", "target"), row, strict=True)) for row in _figures(result)]


def lines(result: dict[str, Any]) -> Iterator[str]:
    yield f"{result['card']}: {result.get('tests', 'the tests failed')}"
    if result["interpreted"]:
        yield "This run shows that the check works. Its times say nothing of any GPU."
    for row in [] if result["interpreted"] else result.get("targets", []):
        verdict = "met" if row["measured"] >= row["target"] else "MISSED"
        yield f"{row['measured']:6.2f} of {row['target']:4.2f} {verdict:6} {row['figure']}"
    yield from (f"FAILED {name}: {why}" for name, why in (result["errors"] | result["kernels given up"]).items())


def _figures(result: dict[str, Any]) -> Iterator[tuple[str, float, float]]:
    name = next(iter(result.get("models", [])), "")
    model, peer = result.get(name, {}), result.get("vllm", {}).get("reads a second", {})
    for shape in SHAPES if "reads" in model else ():
        reads = model["reads"][shape.name]
        yield f"{name}, {shape.name}: share of the matrix rate", reads["share of the matrix rate"], 0.7
        if shape.claims or shape.lenses:
            yield f"{name}, {shape.name}: times transformers", reads["times transformers"], 3
        if peer:
            yield f"{name}, {shape.name}: times vLLM", reads["reads a second"] / peer[shape.name], 2
    if "decoding" in model:
        yield f"{name}, one reply: share of the bandwidth", model["decoding"]["1"]["share of the bandwidth"], 0.6
    for step, times in result.get("attention", {}).items():
        yield f"attention, {step}: times SDPA", times["times SDPA"], 2
        yield f"attention, {step}: times FlexAttention", times["times FlexAttention"], 1
