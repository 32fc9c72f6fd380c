"""How much a model's engine takes on at once. Importing this loads no torch."""

from typing import NamedTuple

from venire_kernels import processor

CPU_BUDGET = 1024
CPU_CACHE_BYTES = 512 << 20
CPU_GROWTH = 4  # the most that the cache grows by, for as long as the replies under way need it
CPU_SLOTS = 1 << 16
GPU_SLOTS = 1 << 19  # the cache's index takes about 300 bytes of the host's memory for each
GPU_LEAST_SLOTS = 512
GPU_CONTEXT = 1 << 15  # with no plan, a pool holds this much if half the free memory can
LARGE_CARD_BYTES = 36 << 30
FREE_TOKENS, NARROW_FREE_TOKENS = 40, 10  # the second without AVX-512


class Limits(NamedTuple):
    budget: int  # new tokens in a step
    slots: int  # of the cache
    most_slots: int  # that replies may make it grow to
    writes: int  # under way at once
    free_tokens: int = FREE_TOKENS  # fed in one step, these take as long as the step's wait for the weights

    @classmethod
    def of_cpu(cls, token_bytes: int, budget: int | None, cache_bytes: int | None) -> "Limits":
        budget, cache_bytes = budget or CPU_BUDGET, CPU_CACHE_BYTES if cache_bytes is None else cache_bytes
        slots = min(max(cache_bytes // token_bytes, 2 * budget), CPU_SLOTS)
        free_tokens = FREE_TOKENS if processor.has_wide_registers() else NARROW_FREE_TOKENS
        return cls(budget, slots, min(CPU_GROWTH * slots, CPU_SLOTS), 64, free_tokens)

    @classmethod
    def of_gpu(cls, token_bytes: int, budget: int | None, cache_bytes: int | None, memory: tuple[int, int]) -> "Limits":
        """`memory` is the card's free and total bytes. The budget gives way to the pool, which keeps to its plan."""
        free, total = memory
        if cache_bytes is None:  # more models may follow
            cache_bytes = max(free // 8, min(GPU_CONTEXT * token_bytes, free // 2))
        slots = min(max(cache_bytes // token_bytes, GPU_LEAST_SLOTS), GPU_SLOTS)
        return cls(min(budget or (8192 if total > LARGE_CARD_BYTES else 4096), slots // 2), slots, slots, 256)
