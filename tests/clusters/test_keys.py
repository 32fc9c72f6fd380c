import pytest

from venire import SetupError
from venire_clusters.gateway import keys


def load(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return keys.load(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_stay_as_typed_and_a_name_can_have_two(tmp_path, encoding):
    known = load(tmp_path / "keys.yaml", "# ours\r\nci: 007\r\nci: no\r\nweb: 'a: b'\r\n", encoding)
    assert known == {
        keys.digest(key): keys.tenant(name) for key, name in (("007", "ci"), ("no", "ci"), ("a: b", "web"))
    }


@pytest.mark.parametrize(
    "text", ["# none", "{}", "ci:", "ci:secret", "ci: [secret]", "ci: 'secret", "a: secret\nb: secret"]
)
def test_a_faulty_file_is_refused_and_no_key_is_told(tmp_path, text):
    with pytest.raises(SetupError) as refusal:
        load(tmp_path / "keys.yaml", text)
    assert "secret" not in str(refusal.value)


def test_the_faulty_line_is_named(tmp_path):
    with pytest.raises(SetupError, match="line 2"):
        load(tmp_path / "keys.yaml", "a: one\nb:\N{NO-BREAK SPACE}two\nc: three\n")
