"""Prometheus metrics. No label holds a caller's text or key."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "venire", "registry": self.registry}
        self._requests = Counter("requests", "HTTP requests.", ["route", "status"], **ours)
        self._seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=SECONDS, **ours)
        self._calls = Counter(
            "calls", "Reads and writes, by how they ended.", ["model", "operation", "outcome"], **ours
        )
        self._tokens = Counter("tokens", "Tokens of prompts and of replies.", ["model", "direction"], **ours)
        self.busy = Gauge("requests_in_flight", "POST requests under way.", **ours)
        self.jobs = Gauge("jobs", "Jobs that are queued or running.", **ours)
        self.replicas = Gauge("replicas", "Replicas that are running.", ["model"], **ours)

    def request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def calls(self, model: str, operation: str, outcomes: list[dict[str, Any]]) -> None:
        for outcome in outcomes:
            self._calls.labels(model, operation, outcome.get("kind", "ok")).inc()
        for direction in ("in", "out"):
            self._tokens.labels(model, direction).inc(sum(one.get(f"tokens_{direction}", 0) for one in outcomes))
