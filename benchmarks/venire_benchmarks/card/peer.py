"""The same reads on vLLM, where it is installed, in a process of its own so that it has the whole card."""

import json
import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from venire_benchmarks.card.models import PRECISION, clear_card
from venire_benchmarks.card.prompts import OPTIONS, Prompts
from venire_kernels.device import INTERPRETED

LEAST_SECONDS = 60


def run(config: Any, work: dict[str, Prompts], seconds_left: float) -> dict[str, Any]:
    if not find_spec("vllm") or seconds_left < LEAST_SECONDS:
        return {"skipped": "too little time was left" if find_spec("vllm") else "it is not installed"}
    clear_card()
    with TemporaryDirectory() as name:
        config.save_pretrained(name)
        (Path(name) / "work.json").write_text(json.dumps(work))
        with subprocess.Popen([sys.executable, "-m", __name__, name], stdout=sys.stderr) as process:
            try:
                process.wait(seconds_left)
            finally:
                process.send_signal(signal.SIGINT)  # on which vLLM also stops the process that holds the card
        if process.returncode:
            raise RuntimeError(f"vLLM ended with status {process.returncode}")
        result: dict[str, Any] = json.loads((Path(name) / "result.json").read_text())
    return result


def _measure(folder: Path) -> None:
    from venire_serving.quiet import QUIET
    from venire_serving.vllm_engine import probe_parameters

    os.environ.update(QUIET)
    import vllm

    engine = vllm.LLM(
        str(folder), load_format="dummy", skip_tokenizer_init=True, dtype=PRECISION, max_model_len=1024,
        enable_prefix_caching=True, max_num_batched_tokens=16_384, gpu_memory_utilization=0.85,
        enforce_eager=INTERPRETED,
    )  # fmt: skip
    parameters, rates = vllm.SamplingParams(**probe_parameters(OPTIONS), detokenize=False), {}
    for name, some in json.loads((folder / "work.json").read_text()).items():
        for _ in range(2):
            engine.reset_prefix_cache()
            started = time.perf_counter()
            engine.generate([{"prompt_token_ids": prompt} for prompt in some], parameters, use_tqdm=False)
            rates[name] = len(some) / (time.perf_counter() - started)
    (folder / "result.json").write_text(json.dumps({"version": vllm.__version__, "reads a second": rates}))


if __name__ == "__main__":
    _measure(Path(sys.argv[1]))
