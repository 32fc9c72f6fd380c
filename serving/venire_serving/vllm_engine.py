"""The vLLM engine, for large, quantised and multi-GPU models. Prompts, options and grammars are Venire's own."""

import asyncio
import math
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoConfig, GenerationConfig

from venire_serving.contract import ALONE, Absence, Lane, Logprob, Outcome, Read, Stream, Write, Writing, Written
from venire_serving.plans import Plan, ReadPlan, WritePlan, plan_read, plan_write
from venire_serving.quiet import QUIET
from venire_serving.text import Text
from venire_serving.tree.loading import SAFELY, load_chat
from venire_serving.vocabulary import Vocabulary

MOST_WANTED = 128  # tokens whose log-probabilities one request may ask for
MOST_BANNED = 1024
WORTH_WAITING = 64  # tokens that a prompt shares with the one before


@dataclass(frozen=True)
class Share:
    """What one engine is given. Left unset, vLLM would take the whole card."""

    context: int
    memory_share: float
    cache_bytes: int
    tensor_parallel: int = 1
    quantization: str | None = None
    precision: str = "auto"
    eager: bool = False


def engine_arguments(folder: Path, share: Share) -> dict[str, Any]:
    return {
        "model": str(folder), "dtype": share.precision, "quantization": share.quantization,
        "max_model_len": share.context, "tensor_parallel_size": share.tensor_parallel,
        "distributed_executor_backend": "mp" if share.tensor_parallel > 1 else None,
        "gpu_memory_utilization": share.memory_share, "kv_cache_memory_bytes": share.cache_bytes,
        "enforce_eager": share.eager, "enable_prefix_caching": True, "scheduling_policy": "priority",
        "max_logprobs": MOST_WANTED, "structured_outputs_config": {"backend": "xgrammar"},
        "generation_config": "vllm", "load_format": "safetensors", "trust_remote_code": False,
        "enable_log_requests": False, "disable_log_stats": True,
    }  # fmt: skip


def probe_parameters(wanted: list[int]) -> dict[str, Any]:
    """No grammar, since a mask would renormalise even the raw log-probabilities."""
    return {"max_tokens": 1, "temperature": 0, "logprob_token_ids": wanted}


def write_parameters(plan: WritePlan, most: int, stops: list[int]) -> dict[str, Any]:
    sampling = plan.sampling
    return {
        "max_tokens": most, "temperature": sampling.temperature, "top_p": sampling.top_p, "stop_token_ids": stops,
        "seed": sampling.seed if sampling.temperature else None, "logprobs": sampling.logprobs,
    }  # fmt: skip


class VllmEngine:
    def __init__(self, folder: Path, share: Share) -> None:
        """It blocks while vLLM starts. Engines on one machine must be started one at a time."""
        os.environ.update(QUIET)

        import vllm
        from vllm.config import StructuredOutputsConfig
        from vllm.v1.engine.async_llm import AsyncLLM

        config = AutoConfig.from_pretrained(folder, **SAFELY).get_text_config()
        settings = folder / "generation_config.json"
        stops = (GenerationConfig.from_pretrained(folder) if settings.exists() else config).eos_token_id
        self.chat, self.context = load_chat(folder), share.context
        self.vocabulary = Vocabulary(self.chat, config.vocab_size, [stops] if isinstance(stops, int) else stops or [])
        controls = sorted(token for token in self.chat.control_tokens if token < config.vocab_size)
        self._banned = {token: -100.0 for token in controls[:MOST_BANNED] if token not in self.vocabulary.stops}
        arguments = engine_arguments(folder, share)
        arguments["structured_outputs_config"] = StructuredOutputsConfig(**arguments["structured_outputs_config"])
        self._llm = AsyncLLM.from_engine_args(vllm.AsyncEngineArgs(**arguments))

    async def read(self, reads: Sequence[Read], lane: Lane = ALONE) -> list[Outcome]:
        """In the order of their tokens. One that shares much waits for the first of its kind to fill the cache."""
        plans = await self._planned(partial(plan_read, chat=self.chat, context=self.context - 1), reads)
        ordered = sorted((plan.prompt, at, plan) for at, plan in enumerate(plans) if isinstance(plan, ReadPlan))
        shared = _common(ordered[0][0], ordered[-1][0]) if len(ordered) > 2 else 0
        tasks: dict[int, asyncio.Task[Outcome]] = {}
        async with asyncio.TaskGroup() as group:
            leader, led = None, list[int]()
            for prompt, at, plan in ordered:
                follows = leader and _common(led, prompt) - shared >= WORTH_WAITING
                opener = next(iter(tasks.values()), None) if shared >= WORTH_WAITING else None
                tasks[at] = group.create_task(self._read(plan, lane, leader if follows else opener))
                leader, led = (leader, led) if follows else (tasks[at], prompt)
        return [plan if isinstance(plan, Absence) else tasks[at].result() for at, plan in enumerate(plans)]

    async def write(self, writes: Sequence[Write], stream: Stream | None = None, lane: Lane = ALONE) -> list[Written]:
        planner = partial(plan_write, chat=self.chat, vocabulary=self.vocabulary, context=self.context)
        plans = await self._planned(planner, writes)
        async with asyncio.TaskGroup() as group:
            tasks = [
                plan
                if isinstance(plan, Absence)
                else group.create_task(self._write(plan, lane, stream and partial(stream, at)))
                for at, plan in enumerate(plans)
            ]
        return [task if isinstance(task, Absence) else task.result() for task in tasks]

    def close(self) -> None:
        self._llm.shutdown()

    async def _planned(self, plan: Callable[[Any], Plan], requests: Sequence[Any]) -> list[Plan]:
        """A large batch is tokenised piece by piece, between other calls' turns on the loop."""
        plans = []
        for request in requests:
            plans.append(plan(request))
            await asyncio.sleep(0)
        return plans

    async def _read(self, plan: ReadPlan, lane: Lane, after: "asyncio.Task[Outcome] | None") -> Outcome:
        if after:
            await asyncio.wait([after])
        found: list[list[float]] = []
        for tokens, wanted in plan.probes():
            found.append([])
            for start in range(0, len(wanted), MOST_WANTED):
                some = wanted[start : start + MOST_WANTED]
                *_, output = [one async for one in self._generate(tokens, probe_parameters(some), lane)]
                found[-1] += [math.exp(output.logprobs[0][token].logprob) for token in some]
        return plan.outcome(found)

    async def _write(self, plan: WritePlan, lane: Lane, grew: Callable[[str], None] | None) -> Written:
        started, words, thought = time.perf_counter(), self.vocabulary, await self._think(plan, lane)
        opening = [*thought, *plan.closing]
        parameters = write_parameters(plan, plan.sampling.max_tokens, words.stops)
        if plan.grammar:
            parameters |= {"structured_outputs": _structured(plan.grammar), "logit_bias": self._banned or None}
        text = Text(plan.sampling.stop, grew)
        async for output in (outputs := self._generate([*plan.prompt, *opening], parameters, lane)):
            tokens = [token for token in output.token_ids if token not in words.stops]
            text.update(words.spell(tokens), last=output.finish_reason is not None)
            if text.stopped:
                await outputs.aclose()  # type: ignore[attr-defined]
        whole, capped = text.stopped or output.finish_reason == "stop", tuple[str, ...]()
        if plan.grammar and not text.stopped:
            matcher = words.matcher(plan.grammar)
            accepted = all(map(matcher.accept_token, tokens))
            whole = accepted and matcher.is_completed()
            if not accepted or (output.finish_reason == "stop" and not whole):
                return Absence("invalid", "vLLM did not hold the reply to its grammar")
            capped = words.capped(matcher, tokens) if whole else ()
        return Writing(
            text.value, "stop" if whole else "length", len(plan.prompt), len(opening) + len(tokens),
            time.perf_counter() - started, capped, words.spell(thought).decode(errors="replace").strip(),
            [self._logprob(token, one, plan) for token, one in zip(tokens, output.logprobs or (), strict=False)],
        )  # fmt: skip

    async def _think(self, plan: WritePlan, lane: Lane) -> list[int]:
        """Thinking is a request of its own, so that it has its own budget and needs no reasoning parser."""
        if not plan.marker:
            return []
        marker, stops, seen = plan.marker, self.vocabulary.stops, 0
        parameters = write_parameters(plan, plan.sampling.thinking_tokens, stops)
        async for output in (outputs := self._generate(plan.prompt, parameters, lane)):
            tokens = [token for token in output.token_ids if token not in stops]
            starts, seen = range(max(0, seen - len(marker)), len(tokens)), len(tokens)
            if (end := next((at for at in starts if tokens[at : at + len(marker)] == marker), None)) is not None:
                await outputs.aclose()  # type: ignore[attr-defined]
                return tokens[:end]
        return tokens

    def _logprob(self, token: int, listed: dict[int, Any], plan: WritePlan) -> Logprob:
        best = sorted(listed, key=lambda one: -listed[one].logprob)[: plan.sampling.logprobs]
        return [(list(self.vocabulary.pieces[one]), listed[one].logprob) for one in (token, *best)]

    async def _generate(self, tokens: list[int], parameters: dict[str, Any], lane: Lane) -> AsyncIterator[Any]:
        """The one completion of each output, with all its tokens so far. Closing this aborts the request."""
        from vllm import SamplingParams
        from vllm.inputs import tokens_input

        prompt, settings = (
            tokens_input(tokens, cache_salt=lane.tenant or None),
            SamplingParams(**parameters, detokenize=False),
        )
        outputs = self._llm.generate(prompt, settings, secrets.token_hex(8), priority=int(lane.bulk))
        try:
            async for output in outputs:
                yield output.outputs[0]
        finally:
            await outputs.aclose()


def _structured(grammar: str) -> Any:
    from vllm.sampling_params import StructuredOutputsParams

    return StructuredOutputsParams(grammar=grammar)


def _common(one: list[int], other: list[int]) -> int:
    return len(os.path.commonprefix([one, other]))
