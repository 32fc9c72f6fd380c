"""Labels on a random sample of stored votes. They lie beside the votes, and are saved one by one."""

import heapq
import secrets
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from venire.calibration.sample import lot
from venire.errors import InputError
from venire.jury.stored import Key, StoredVotes, refuse_ranks
from venire.tables.reading import read_json
from venire.tables.writing import replacing


class Label(BaseModel):
    id: str
    repeat: int = 0  # earlier rows with the same id
    question: str
    gold: str | None  # None if it was skipped


class Labels(BaseModel):
    format: Literal["venire.labels"] = "venire.labels"
    version: Literal[1] = 1
    input_sha256: str
    options: list[str]
    seed: str = Field(default_factory=lambda: secrets.token_hex(8))
    labels: list[Label] = []

    @classmethod
    def beside(cls, votes: StoredVotes) -> "Labels | None":
        if votes.path is None or not (path := path_beside(votes.path)).exists():
            return None
        try:
            labels = cls.model_validate(read_json(path))
        except ValidationError:
            raise InputError(f"{path} is not a file of labels of format version 1; mend it, or move it away.") from None
        digest = votes.manifest["input"]["sha256"] if votes.manifest else None
        if (labels.input_sha256, labels.options) != (digest, sorted(votes.form.options)):
            raise InputError(f"{path} holds labels for another input or other answers than these votes; move it away.")
        return labels

    def of(self, question: str) -> dict[Key, str | None]:
        return {(label.id, label.repeat): label.gold for label in self.labels if label.question == question}


class Task(NamedTuple):
    """One item under one question. It holds no votes, so that a label cannot lean on them."""

    key: Key
    question: str
    evidence: dict[str, str]


class Labelling:
    """A random sample of `count` items. A larger count extends the same sample, and an item with gold needs no key."""

    def __init__(self, votes: Path | str, count: int = 300, source: Path | str | None = None) -> None:
        stored = StoredVotes.open(votes)
        if not stored.manifest:
            raise InputError(f"{votes} has no manifest beside it, so its evidence cannot be found; give it gold.")
        refuse_ranks(stored.form)
        self.path, self.form = path_beside(Path(votes)), stored.form
        digest = stored.manifest["input"]["sha256"]
        self._seen = self._on_disk()
        self._file = Labels.beside(stored) or Labels(input_sha256=digest, options=sorted(self.form.options))
        keys = (key for key, row in stored.judged() if row.question == stored.questions[0])
        drawn = heapq.nsmallest(count, keys, key=lambda key: lot(self._file.seed, key))
        items, names = stored.items(set(drawn), source), (*stored.columns.evidence, *stored.columns.compared)
        self.tasks = [
            Task(key, question, dict(zip(names, items[key].evidence, strict=True)))
            for key in drawn
            for question in stored.questions
        ]
        self._gold = {
            (key, row.question): str(row.gold) for key, row in stored.judged() if key in items and row.gold is not None
        }
        self._given: list[int] = []  # how many labels there were before each that was given in this sitting
        self._take_gold()

    @property
    def labels(self) -> list[Label]:
        return self._file.labels

    @property
    def done(self) -> int:
        return len(self.tasks) - len(self._left())

    def next(self) -> Task | None:
        return next(iter(self._left()), None)

    def give(self, answer: str | None) -> None:
        """Labels the next task. None skips it, and a certificate then counts any verdict on it as wrong."""
        if answer is not None and self.form.gold(answer) is None:
            raise InputError(f"{answer!r} is not among the answers {', '.join(self.form.options)}.")
        if not (task := self.next()):
            raise InputError("Every item of the sample has its label.")
        self._given.append(len(self.labels))
        self._add(task, answer)
        self._take_gold()

    def undo(self) -> None:
        if self._given:
            del self.labels[self._given.pop() :]
            self._save()

    def _left(self) -> list[Task]:
        done = {((label.id, label.repeat), label.question) for label in self.labels}
        return [task for task in self.tasks if (task.key, task.question) not in done]

    def _take_gold(self) -> None:
        """Only up to the next open task: the labels are a random sample because they have no gaps."""
        for task in self._left():
            if (task.key, task.question) not in self._gold:
                break
            self._add(task, self._gold[task.key, task.question])
        self._save()

    def _add(self, task: Task, gold: str | None) -> None:
        self.labels.append(Label(id=task.key[0], repeat=task.key[1], question=task.question, gold=gold))

    def _save(self) -> None:
        with replacing(self.path) as file:
            if self._on_disk() != self._seen:
                raise InputError(f"Another labelling has changed {self.path}; label again, to go on from its labels.")
            file.write(content := f"{self._file.model_dump_json(indent=1)}\n".encode())
        self._seen = content

    def _on_disk(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def path_beside(votes: Path) -> Path:
    return votes.with_name(f"{votes.name}.labels.json")
