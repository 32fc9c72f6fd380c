import pytest

from venire import SeatConfig
from venire.errors import MissingKeyError
from venire.seats import keys

SEAT = SeatConfig(id="fake:a", api_key_env="SOME_KEY")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_key_is_found_however_its_file_was_saved(encoding):
    keys.FILE.write_text("SOME_KEY = 'k-1$x'\n# la clé de l'équipe\n", encoding, newline="\r\n")
    assert keys.find(SEAT) == "k-1$x"


def test_a_virtual_environment_of_that_name_holds_no_key():
    keys.FILE.mkdir()
    with pytest.raises(MissingKeyError, match="needs its key in SOME_KEY"):
        keys.find(SEAT)
