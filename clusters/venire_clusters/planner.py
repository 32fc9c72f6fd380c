"""Packs a fleet's models onto its devices, and shares out what is left as KV cache. It touches no hardware."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import psutil

from venire.errors import SetupError
from venire_clusters.fleet import Fleet, Hardware, Hosted
from venire_serving.tree.limits import CPU_CACHE_BYTES, CPU_GROWTH

if TYPE_CHECKING:
    from venire_clusters.footprint import Footprint

GB = 1 << 30
USABLE = 0.95
LONGEST_DEFAULT_CONTEXT = 16_384
OVERHEAD_GB = {"eager": 1.0, "graphs": 2.0, "cpu": 1.0}  # a process, its activations, and any CUDA graphs


@dataclass(frozen=True)
class Placed:
    """One model. Sizes are bytes on each device that a replica uses."""

    hosted: Hosted
    context: int
    weights: int
    cache: int
    overhead: int
    token_bytes: int
    devices: tuple[tuple[int, ...], ...] = ()  # for each replica that it may grow to
    share: float = 0  # of a device

    @property
    def size(self) -> int:
        return self.weights + self.cache + self.overhead


@dataclass(frozen=True)
class Plan:
    fleet: Fleet
    device_bytes: int
    models: list[Placed]


def plan(fleet: Fleet) -> Plan:
    from venire_clusters.footprint import footprint  # which loads torch

    return arrange(fleet, {hosted.name: footprint(hosted, bool(fleet.hardware.gpus)) for hosted in fleet.models})


def arrange(fleet: Fleet, footprints: Mapping[str, "Footprint"]) -> Plan:
    hardware = fleet.hardware
    memory = int(hardware.memory_gb * GB) if hardware.memory_gb else psutil.virtual_memory().total
    needs = [_need(hosted, footprints[hosted.name], hardware) for hosted in fleet.models]
    if (packed := _pack(needs, hardware, memory)) is None:
        raise SetupError(_refusal(needs, hardware, memory))
    return Plan(fleet, memory, [_filled(one, packed, memory, bool(hardware.gpus)) for one in packed])


def _need(hosted: Hosted, found: "Footprint", hardware: Hardware) -> Placed:
    """The least that it can run in: a cache that holds one whole context."""
    ways, context = hosted.tensor_parallel, hosted.context or min(found.longest, LONGEST_DEFAULT_CONTEXT)
    if context > found.longest:
        raise SetupError(f"{hosted.name} has a context of {found.longest:,} tokens, and {context:,} are asked for.")
    if ways > max(hardware.gpus, 1) or found.heads % ways:
        raise SetupError(
            f"{hosted.name} cannot have tensor_parallel {ways}: it must divide its {found.heads} heads, "
            f"and a node has {hardware.gpus} GPUs."
        )
    token_bytes = found.token_bytes // min(ways, found.kv_heads)
    cache = (context + 256) * token_bytes if hardware.gpus else max(CPU_CACHE_BYTES * CPU_GROWTH, context * token_bytes)
    overhead = OVERHEAD_GB["cpu" if not hardware.gpus else "eager" if hosted.eager else "graphs"]
    return Placed(hosted, context, found.weights // ways, cache, int(overhead * GB), token_bytes)


def _pack(needs: list[Placed], hardware: Hardware, memory: int) -> list[Placed] | None:
    """Largest first, each on the emptiest device. A replica that is split has its GPUs to itself, in one node."""
    each = max(hardware.gpus, 1)
    free, devices = [USABLE * memory] * (hardware.nodes * each), dict[str, list[tuple[int, ...]]]()
    for need in sorted(needs, key=lambda need: (-need.hosted.tensor_parallel, -need.size)):
        ways = need.hosted.tensor_parallel
        for _ in range(need.hosted.most_replicas):
            starts = [at for at in range(len(free)) if at % each + ways <= each]
            start = max(starts, key=lambda at: min(free[at : at + ways]), default=None)
            if start is None or min(free[start : start + ways]) < need.size:
                return None
            free[start : start + ways] = [0 if ways > 1 else free[start] - need.size] * ways
            devices.setdefault(need.hosted.name, []).append(tuple(range(start, start + ways)))
    return [replace(need, devices=tuple(devices[need.hosted.name])) for need in needs]


def _filled(one: Placed, packed: list[Placed], memory: int, on_gpu: bool) -> Placed:
    """A GPU's spare memory goes to its models' caches, in proportion to what a context takes in each."""

    def growth(device: int) -> float:
        there = [other for other in packed for replica in other.devices if device in replica]
        return (USABLE * memory - sum(other.size for other in there)) / sum(other.cache for other in there)

    cache = int(one.cache * (1 + min(growth(d) for replica in one.devices for d in replica))) if on_gpu else one.cache
    return replace(one, cache=cache, share=(one.size - one.cache + cache) / memory)


def _refusal(needs: list[Placed], hardware: Hardware, memory: int) -> str:
    total = sum(need.size * need.hosted.most_replicas * need.hosted.tensor_parallel for need in needs)
    device, count = "GPU" if hardware.gpus else "node", hardware.nodes * max(hardware.gpus, 1)
    sizes = range(memory // GB, math.ceil(total / GB / USABLE) + 2)
    would = [f"{gb} GB in each {device}" for gb in _least(sizes, lambda gb: _pack(needs, hardware, gb * GB))]
    would += _remedies(needs, hardware, memory)
    return (
        f"The fleet needs {total / GB:.1f} GB, and does not fit {count} {device}{'s' * (count > 1)} of "
        f"{memory / GB:.1f} GB; it would with {', or '.join(would) or 'fewer replicas'}."
    )


def _remedies(needs: list[Placed], hardware: Hardware, memory: int) -> Iterator[str]:
    def more(key: str) -> range:
        counts = range(getattr(hardware, key) + 1, getattr(hardware, key) + 17)
        return _least(counts, lambda count: _pack(needs, hardware.model_copy(update={key: count}), memory))

    yield from (f"{count} GPUs in each node" for count in (more("gpus") if hardware.gpus else ()))
    yield from (f"{count} nodes" for count in more("nodes"))
    for need in sorted(needs, key=lambda need: need.size):
        if _pack([other for other in needs if other is not need], hardware, memory):
            yield f"{need.hosted.name} left out"
            return


def _least(amounts: range, packed: Callable[[int], list[Placed] | None]) -> range:
    """The first amount that the fleet fits in, or none."""
    return amounts[bisect_left(amounts, True, key=lambda amount: bool(packed(amount))) :][:1]
