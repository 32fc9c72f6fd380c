"""The built-in fleets. The Helm chart reads these same files."""

import shutil
import subprocess
from pathlib import Path

from venire.config import load
from venire.errors import InputError, SetupError, nearest
from venire_clusters.fleet import Fleet, Hardware

FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def choose(profile: str | None = None, file: Path | None = None, council: Path | None = None) -> Fleet:
    if profile and file:
        raise InputError("Give --profile or --fleet, but not both.")
    if profile and profile not in names():
        raise SetupError(f"There is no profile {profile!r}; {nearest(profile, names())}")
    path = file or FOLDER / f"{profile or suited(this_machine())}.yaml"
    if not (fleet := load(Fleet, path)).model_fields_set:
        raise SetupError(f"{path} is empty; list the fleet's models in it.")
    return fleet.completed(council, file.parent if file else Path())


def suited(found: Hardware) -> str:
    """The largest profile for one machine that this hardware can hold."""
    needs = {name: load(Fleet, FOLDER / f"{name}.yaml").hardware for name in names()}
    fitting = {
        name: need.gpus * (need.memory_gb or 0)
        for name, need in needs.items()
        if need.nodes == 1 and need.gpus <= found.gpus and (need.memory_gb or 0) <= (found.memory_gb or 0)
    }
    if found.gpus and not any(fitting.values()):
        raise SetupError(
            f"No profile fits a GPU of {found.memory_gb:.0f} GB; write a fleet.yaml, or use --profile cpu."
        )
    return max(fitting, key=fitting.__getitem__)


def this_machine() -> Hardware:
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout if shutil.which(query[0]) else ""
    sizes = [int(line) / 1024 for line in listed.split("\n") if line.strip().isdecimal()]
    return Hardware(gpus=len(sizes), memory_gb=min(sizes, default=None))
