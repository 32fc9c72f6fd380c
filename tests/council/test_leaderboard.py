from pathlib import Path

import pytest

from tests.council.debate import NAMES
from tests.council.test_quorum import council
from venire import Council, CouncilConfig, purging
from venire.ledger.leaderboard import leaderboard

ALPHA, BRAVO, CHARLIE = NAMES


def ranks(board):
    return [(row.model, row.mean_rank, row.runs, row.ballots) for row in board.models]


def test_ranks_add_up_over_protocols_and_follow_the_ledgers(contest):
    assert leaderboard().models == []
    runs = [
        council(contest).ask(f"{name}?", protocol=name) for name in ("deliberate", "decide", "roundtable", "quorum")
    ]
    board = leaderboard()
    assert (ranks(board), board.runs) == ([(ALPHA, 0, 3, 6), (BRAVO, 0.5, 3, 6), (CHARLIE, 1, 3, 6)], 3)
    assert (board.models[0].low, board.models[0].high) == (0, pytest.approx(0.5615, abs=1e-3))
    assert leaderboard("decide").runs == 1
    again = council(contest).rerun(runs[0].id)
    assert (leaderboard().models[0].runs, leaderboard().models[0].high) == (4, board.models[0].high)
    purging.purge([runs[0].id, again.id])
    Path(runs[1].ledger).write_text(Path(runs[1].ledger).read_text().replace("road 3", "road 4"))
    Path(runs[2].ledger).with_name("copy.jsonl").write_bytes(Path(runs[2].ledger).read_bytes())
    board = leaderboard()
    assert (ranks(board)[0], len(board.unreadable)) == ((ALPHA, 0, 1, 2), 1)


@pytest.mark.parametrize("size", [3, 7])
def test_the_middle_is_a_half_in_a_council_of_any_size(size):
    Council([f"fake:{number}" for number in range(size)], "fake:chair").ask_many(
        ["One?", "Two?"], protocol="deliberate"
    )
    assert sum(row.mean_rank for row in leaderboard().models) / size == pytest.approx(0.5, abs=1e-3)


def test_fake_judges_never_rank_a_real_row_and_no_model_ranks_itself(contest):
    alpha, bravo, _ = contest.config["members"]
    council(contest, chairman="fake:d").ask("?", protocol="deliberate")
    config = CouncilConfig(**{**contest.config, "members": [alpha, alpha, bravo]})
    Council(config=config, lenses=["finance", "sceptic"]).ask("?", protocol="roundtable")
    real = [(row.model, row.ballots) for row in leaderboard().models if not row.fake]
    assert (real, len(leaderboard().models)) == ([(ALPHA, 2), (BRAVO, 2)], 5)
