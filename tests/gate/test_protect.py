import asyncio
from concurrent.futures import Future
from contextlib import contextmanager

import anyio
import pytest

import venire
from tests.gate.seats import never, sensible
from venire import GateBlocked, InputError, RollbackFailed


@pytest.fixture(params=["plain", "async"])
def store(request):
    """Makes `put(key, value)`, whose rollback takes the key out again, and which raises on the value None."""

    def make(rollback=None, **settings):
        def put(key, value):
            kept[key] = value
            return len(value)

        async def aput(key, value):
            return put(key, value)

        async def snapshot(key, value):
            return {key: kept[key]}

        kept = {}
        protect = sensible().protect(
            claim=lambda key, value: f"{key} is stored.", rollback=rollback or (lambda key, value: kept.pop(key)),
            **{"snapshot_state": snapshot, **settings},
        )  # fmt: skip
        if request.param == "plain":
            return protect(put), kept
        return lambda *args, **kwargs: asyncio.run(protect(aput)(*args, **kwargs)), kept

    return make


def only_record(home):
    (path,) = (home / "ledgers").iterdir()
    return venire.replay(path)


def test_a_pass_keeps_the_effect(store, home):
    passes = []
    put, kept = store(on_pass=passes.append)
    assert (put("a", value="all good"), kept) == (8, {"a": "all good"})
    assert passes == [only_record(home)]
    assert (passes[0].claim, passes[0].action[-3:]) == ("a is stored.", "put")


@pytest.mark.parametrize("settings", [{}, {"snapshot_state": lambda key, value: 1 / 0}])
def test_anything_else_is_rolled_back(store, home, settings):
    put, kept = store(**settings)
    with pytest.raises(GateBlocked):
        put("a", value="broken")
    assert (kept, only_record(home).rollback) == ({}, "done")


def test_an_action_that_raises_is_rolled_back_and_its_error_goes_on(store, home):
    put, kept = store()
    with pytest.raises(TypeError):
        put("a", None)
    assert (kept, only_record(home).reason[:9]) == ({}, "TypeError")


@pytest.mark.parametrize(("value", "first"), [("broken", "rejected the claim"), (None, "TypeError")])
def test_a_failed_rollback_is_reported_with_both_errors(store, home, value, first):
    put, _ = store(rollback=lambda key, value: 1 / 0)
    with pytest.raises(RollbackFailed, match=f"{first}.*rollback failed: ZeroDivisionError") as raised:
        put("a", value)
    assert isinstance(raised.value.rollback_error, ZeroDivisionError)
    assert only_record(home).rollback == "failed"


def test_a_cancelled_check_is_rolled_back(home):
    undone, checking = [], asyncio.Event()

    async def undo():
        await asyncio.sleep(0.01)
        undone.append(True)

    @sensible().protect(claim="Fine.", snapshot_state=lambda: checking.set() or never(), rollback=undo)
    async def act():
        pass

    async def cancel():
        task = asyncio.create_task(act())
        await checking.wait()
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert (undone, only_record(home).rollback) == ([True], "done")


def test_ctrl_c_is_rolled_back(home):
    def interrupt():
        raise KeyboardInterrupt

    undone = []
    with pytest.raises(KeyboardInterrupt):
        sensible().protect(claim="Fine.", snapshot_state=interrupt, rollback=lambda: undone.append(1))(lambda: None)()
    assert (undone, only_record(home).reason) == ([1], "KeyboardInterrupt")


@pytest.mark.parametrize("later", [lambda: never(), lambda: (yield), contextmanager(lambda: (yield)), Future])
def test_work_that_is_yet_to_run_is_refused(later):
    with pytest.raises(InputError, match="must finish its work"):
        sensible().protect(claim="Fine.", snapshot_state="all good")(later)()


def test_a_rollback_outlasts_repeated_cancellation():
    undone = []

    async def undo():
        await asyncio.sleep(0.1)
        undone.append(True)

    async def act():
        with anyio.move_on_after(0.02):
            await sensible().protect(claim="Fine.", snapshot_state="all good", rollback=undo)(never)()

    asyncio.run(act())
    assert undone


def test_a_rollback_that_never_ran_has_failed(store):
    with pytest.raises(RollbackFailed, match="must finish its work"):
        store(rollback=lambda key, value: (yield))[0]("a", "broken")


def test_a_call_that_cannot_pass_is_not_made_and_a_missing_rollback_is_named():
    ran = []
    with pytest.raises(InputError, match="not made"):
        sensible().protect(claim="Fine.")(ran.append)(1)
    with pytest.raises(GateBlocked, match="Its effects remain"):
        sensible().protect(claim="Fine.", snapshot_state="broken")(ran.append)(2)
    assert ran == [2]
