"""Runs the GPU's tests and benchmarks from a checkout, and writes one result file that names the card."""

import argparse
import json
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from datetime import date
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch

from venire_benchmarks import floor
from venire_benchmarks.card import attention, contest, models, peer, prompts, targets
from venire_kernels.device import INTERPRETED
from venire_kernels.gpu import trial

MOST_SECONDS = 460
TEST_SECONDS = 200
FULL_SCALE_RATE, FULL_SCALE = 500e12, 8  # a slower card gets less work


class Check:
    """The file is written again after each part, so that a run cut short keeps what it has."""

    def __init__(self, path: Path, card: str) -> None:
        self.path, self._started = path, time.monotonic()
        self.result: dict[str, Any] = {
            "format": "venire.bench.card", "version": 1, "card": card, "interpreted": INTERPRETED,
            "date": date.today().isoformat(),
            "versions": {name: version(name) for name in ("torch", "triton", "transformers")}, "errors": {},
        }  # fmt: skip

    def seconds_left(self) -> float:
        return MOST_SECONDS - (time.monotonic() - self._started)

    def part(self, name: str, work: Callable[[], object]) -> None:
        print(f"{name} ...", file=sys.stderr, flush=True)
        try:
            if self.seconds_left() < 0 and not INTERPRETED:
                raise TimeoutError("no time was left")
            self.result[name] = work()
        except Exception as error:  # one part's fault must not cost the others their figures
            traceback.print_exc()
            self.result["errors"][name] = f"{type(error).__name__}: {error}"[:500]
        self.result |= {"seconds": round(time.monotonic() - self._started), "kernels given up": trial.failures}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self.result, indent=1) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make gpu-check", description=__doc__)
    parser.add_argument("--output", type=Path)
    output = parser.parse_args().output
    if torch.cuda.is_available() == INTERPRETED:
        parser.error("the full check needs a CUDA GPU, and `make gpu-check SMALL=1` runs on the CPU alone")
    card = "Triton's interpreter" if INTERPRETED else torch.cuda.get_device_name()
    folder = Path("build" if INTERPRETED else "results")
    check = Check(output or folder / f"{re.sub(r'[^a-z0-9]+', '-', card.lower())}.json", card)
    _measure(check)
    check.part("targets", partial(targets.compare, check.result))
    print(*targets.lines(check.result), f"Written to {check.path}", sep="\n")
    return int(bool(check.result["errors"] or trial.failures))


@torch.no_grad()
def _measure(check: Check) -> None:
    check.part("tests", _tests)
    check.part("ceilings", _ceilings)
    if not (ceilings := check.result.get("ceilings")):
        return
    scale = max(1, round(FULL_SCALE * min(1, ceilings["operations a second"] / FULL_SCALE_RATE)))
    chosen = models.SMALL if INTERPRETED else models.FULL
    work = prompts.workloads(0 if INTERPRETED else scale, seed=0)
    check.result["models"] = list(chosen)
    for name, config in chosen.items():
        check.part(name, partial(contest.run, config, work, ceilings))
    first = next(iter(chosen.values()))
    check.part("attention", partial(attention.run, first, work))
    check.part("vllm", lambda: peer.run(first, work, check.seconds_left()))


def _tests() -> str:
    command = [sys.executable, "-m", "pytest", "-q", "--durations=5", "--confcutdir=tests/gpu", "tests/gpu"]
    with TemporaryFile("w+") as output:
        try:
            done = subprocess.run(command, stdout=output, stderr=output, timeout=None if INTERPRETED else TEST_SECONDS)
        finally:
            output.seek(0)
            print(text := output.read(), file=sys.stderr)
    summary = text.strip().rpartition("\n")[2]
    if done.returncode:
        raise RuntimeError(summary)
    return summary


def _ceilings() -> dict[str, float]:
    return {
        "operations a second": floor.measure_products(models.PRECISION),
        "bytes a second": floor.measure_bandwidth(),
    }


if __name__ == "__main__":
    sys.exit(main())
