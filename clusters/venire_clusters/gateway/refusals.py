"""Errors, in the shape that OpenAI's clients read."""

from http import HTTPStatus

from fastapi.responses import JSONResponse

from venire_serving.contract import Absence

FULL = Absence("outage", "the model's queue is full")
STATUSES = {"too_long": 413, "refused": 422, "outage": 503, "timeout": 504}


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message.encode(errors="replace").decode()

    @classmethod
    def of(cls, absence: Absence) -> "RefusalError":
        return cls(429 if absence == FULL else STATUSES.get(absence.kind, 502), absence.detail)

    def body(self) -> dict[str, object]:
        kind = HTTPStatus(self.status).phrase.lower().replace(" ", "_")
        return {"error": {"message": self.message, "type": kind, "code": self.status}}

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
        return JSONResponse(self.body(), self.status, headers.get(self.status))
