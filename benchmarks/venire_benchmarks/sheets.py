"""Valid answer sheets' content a second, on the tree engine and on peers: the same prompts and schema, in turn."""

import asyncio
import json
import random
import time
from collections.abc import Callable, Iterator
from itertools import count, cycle
from statistics import median
from typing import Any

from venire.dispatch import Juror, seated
from venire.entries import entries
from venire.errors import InputError, SetupError
from venire.papers.quorum import Sheet
from venire.prompts import openings
from venire.prompts.quorum import Prompts
from venire.protocols.matters import Matter
from venire_benchmarks import contest
from venire_benchmarks.contest import ENGINE, Settings
from venire_serving.contract import Absence, Sampling, Write, Writing

FORMAT = 1
LOADS = ((1, 4), (16, 1))  # sheets at once, and how many such batches make a pass
MAX_TOKENS = 2048
CHARACTERS_A_TOKEN = 5
SUBJECTS = ("a hospital", "a small town", "a software team", "a university", "a bakery chain", "a freight company")
PLANS = ("move to a four-day week", "build its own data centre", "raise its prices", "merge with a rival",
         "stop taking cash", "hire more juniors", "open on Sundays", "publish every salary")  # fmt: skip


async def measure(settings: Settings, notify: Callable[[str], None]) -> dict[str, Any]:
    """Each peer is given the schema in both ways that it may take one, and its better rate counts."""
    jurors = contest.jurors(settings, constraints=("schema", "grammar"))
    questions, seeds = _questions(settings), count()
    async with seated(jurors):
        jurors = [juror for juror in jurors if await _warms_up(juror, notify)]
        results = []
        for at_once, batches in LOADS:
            notify(f"Timing {at_once} at once")
            passes: dict[str, list[dict[str, float]]] = {juror.name: [] for juror in jurors}
            for _ in range(settings.repeats):
                writes = [
                    [_write(next(questions), next(seeds)) for _ in range(at_once)]
                    for _ in range(batches * settings.scale)
                ]
                await contest.engine_of(jurors[0]).forget()
                for juror in jurors:
                    passes[juror.name].append(await _pass(juror, writes))
            results.append(_compare(at_once, passes))
    return {"format": "venire.bench.sheets", "version": FORMAT, **contest.describe(settings, jurors), "loads": results}


def _questions(settings: Settings) -> Iterator[str]:
    if settings.file is None:
        questions = [f"Should {subject} {plan}?" for subject in SUBJECTS for plan in PLANS]
    else:
        questions = [one.matter.question for one in entries(settings.file, Matter("")) if one.matter]
    if not questions:
        raise InputError(f"{settings.file} holds no question.")
    random.Random(settings.seed).shuffle(questions)
    return cycle(questions)


def _write(question: str, seed: int) -> Write:
    """It has no echo penalty, which a peer could not apply, and no top-p, which slows vLLM on a CPU."""
    messages = Prompts(question, (), str).sheet(None)
    return Write(messages, Sheet.grammar_schema(), Sampling(MAX_TOKENS, 0.7, seed=seed))


def _for(juror: Juror, writes: list[Write]) -> list[Write]:
    """Given a plain schema, a small model runs on to the limit, so a peer has the caps as lengths."""

    def with_length(part: dict[str, Any]) -> dict[str, Any]:
        return {"type": "string", "maxLength": CHARACTERS_A_TOKEN * part["x-tokens"]} if "x-tokens" in part else part

    if juror.name == ENGINE or juror.config.constrain == "grammar":
        return writes
    return [write._replace(schema=json.loads(json.dumps(write.schema), object_hook=with_length)) for write in writes]


async def _warms_up(juror: Juror, notify: Callable[[str], None]) -> bool:
    notify(f"Warming up {juror.name}")
    written = await juror.seat.write(_for(juror, [_write(f"Is {n} a good number of staff?", n) for n in range(4)]))
    if juror.config.constrain == "grammar" and not any(map(_content, written)):
        notify(f"{juror.name} takes no grammar, and is left out")
        return False
    return True


async def _pass(juror: Juror, batches: list[list[Write]]) -> dict[str, float]:
    await asyncio.sleep(contest.SETTLE_SECONDS)
    started = time.perf_counter()
    written = [one for batch in batches for one in await juror.seat.write(_for(juror, batch))]
    seconds = time.perf_counter() - started
    if absence := next((one for one in written if isinstance(one, Absence)), None):
        raise SetupError(f"{juror.name} failed a write, so nothing can be timed: {absence.detail}")
    sizes, tokens = list(map(_content, written)), sum(one.tokens_out for one in written if isinstance(one, Writing))
    return {
        "sheets": len(sizes),
        "valid": sum(map(bool, sizes)),
        "characters": sum(sizes),
        "tokens": tokens,
        "seconds": seconds,
    }


def _content(written: Writing | Absence) -> int:
    """The characters in a valid sheet's strings, less the openings that the grammar supplies."""
    try:
        sheet = Sheet.parse(written.text if isinstance(written, Writing) else "")
    except ValueError:
        return 0
    texts = [sheet.position, *(claim.text for claim in sheet.claims), *sheet.assumptions, *sheet.would_change_my_mind]
    given = (*openings.POSITION, *openings.ASSUMPTION, *openings.FALSIFIER)
    return len(sheet.nuance) + sum(len(text) - max(len(o) * text.startswith(o) for o in given) for text in texts)


def _compare(at_once: int, passes: dict[str, list[dict[str, float]]]) -> dict[str, Any]:
    rates = {name: median(one["characters"] / one["seconds"] for one in some) for name, some in passes.items()}
    engines = {
        name: {
            "characters_per_second": rates[name],
            "tokens_per_second": median(one["tokens"] / one["seconds"] for one in some),
            "valid_share": sum(one["valid"] for one in some) / sum(one["sheets"] for one in some),
            "each_repeat": some,
        }
        for name, some in passes.items()
    }
    best = max((rate for name, rate in rates.items() if name != ENGINE), default=0)
    return {"at_once": at_once, "engines": engines, "ratio": rates[ENGINE] / best if best else None}
