import pytest

from venire import CouncilConfig, EgressError, Jury, SeatConfig, SetupError
from venire.config import Egress
from venire.egress import check, is_outside


def seat(text):
    return SeatConfig.model_validate(text)


@pytest.mark.parametrize(
    ("text", "outside"),
    [
        ("local:a/b", False),
        ("fake:a", False),
        ("compat:m@http://localhost:8000/v1", False),
        ("compat:m@http://127.9.0.1/v1", False),
        ("compat:m@http://[::1]:8000/v1", False),
        ("compat:m@https://GPU.corp.example/v1", False),
        ("compat:m@http://192.0.2.7/v1", False),
        ("compat:m@http://198.51.100.7/v1", True),
        ("compat:m@http://localhost.example/v1", True),
        ("compat:m@http://127.0.0.1.example/v1", True),
        ("compat:m@http://notcorp.example/v1", True),
        ("openai:m@http://127.0.0.1/v1", True),
        ("compat:big-cloud@http://127.0.0.1:11434", True),
        ("claude-cli:m", True),
    ],
)
def test_what_is_outside(text, outside):
    assert is_outside(seat(text), Egress(on_prem=("*.corp.example", "192.0.2.0/24"))) is outside


@pytest.mark.parametrize("allowed", ["compat:m", "api.example"])
def test_egress_allows_by_seat_or_by_host(allowed):
    check(seat("compat:m@https://api.example/v1"), Egress(allow=(allowed,)))
    with pytest.raises(EgressError):
        check(seat("compat:n@https://other.example/v1"), Egress(allow=(allowed,)))


def test_egress_is_looked_at_before_keys_and_providers():
    with pytest.raises(EgressError, match=r"anthropic:m.*egress"):
        Jury("Q", seats=[{"id": "compat:m@http://127.0.0.1/v1", "api_key_env": "UNSET"}, "anthropic:m"])


def test_a_mistyped_provider_is_not_taken_for_an_outside_seat():
    with pytest.raises(SetupError, match="did you mean 'local'"):
        Jury("Q", seats=["locl:a/b"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("membrs: []", "unknown key 'membrs'; did you mean 'members'"),
        ("members: [{id: 'fake:a', lense: x}]", r"members\[0\]: unknown key 'lense'; did you mean 'lens'"),
        ("members: [{id: 'fake:a', weight: 50}]", r"members\[0\].weight"),
        ("members: ['compat:m@http://me:pw@127.0.0.1/v1']", "no password"),
        ("members: [", "not valid YAML"),
        ("name: empty", "no members"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, words):
    (path := tmp_path / "council.yaml").write_text(content)
    with pytest.raises(SetupError, match=words):
        Jury("Q", config=path)


def test_members_vote_and_keep_their_settings_when_named(tmp_path):
    (path := tmp_path / "council.yaml").write_text("members: [{id: 'fake:a', script: [{vote: no}]}, 'fake:b']")
    assert len(Jury("Q", config=path).vote(["x"])[0].votes) == 2
    assert Jury("Q", config=path, seats=["fake:a"]).vote(["x"])[0].votes == {"fake:a": {"yes": 0, "no": 1}}


def test_the_default_jury_has_three_labs():
    assert len({seat.lab for seat in CouncilConfig.load().jury}) == 3


@pytest.mark.parametrize("member", ["openai:m@https://gw.example/v1", {"id": "openai:m@https://gw.example/v1"}])
@pytest.mark.parametrize("again", ["openai:m", {"id": "openai:m", "lens": "Be brief."}])
def test_a_members_id_given_again_goes_through_the_same_gateway(member, again):
    council = CouncilConfig(members=[member], chairman=again, jury=[again])
    assert {one.url for one in council.everyone} == {"https://gw.example/v1"}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    lens = "Répondez comme le gérant d’un café très fréquenté, à côté de l’école."
    (path := tmp_path / "council.yaml").write_text(f"members:\r\n  - id: fake:a\r\n    lens: {lens}\r\n", encoding)
    assert CouncilConfig.load(path).members[0].lens == lens
