import subprocess
import sys

import venire


def test_each_public_name_is_found_and_no_other():
    assert [name for name in venire.__all__ if not callable(getattr(venire, name))] == []
    assert set(venire.__all__) <= set(dir(venire)) and not hasattr(venire, "Jurry")


def test_importing_the_package_loads_none_of_its_parts():
    code = "import sys; from venire import VenireError; sys.exit(bool({'numpy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
