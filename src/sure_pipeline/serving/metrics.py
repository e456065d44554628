"""Defines the Prometheus metrics that `sure serve` shows at /metrics. No label holds a request's or reply's text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_LATENCY_BUCKETS_SECONDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128)


class ServerMetrics:
    """One server's Prometheus metrics."""

    def __init__(self) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        """Prometheus's registry of these metrics, not the model registry."""
        ProcessCollector(registry=registry)  # Registers itself, and reports this process's CPU and memory use.
        self.requests = Counter(
            "sure_serve_requests", "Chat requests, by status. 499 is a client that left.", ["status"], registry=registry
        )
        self.tokens = Counter("sure_serve_tokens", "Prompt and completion tokens.", ["kind"], registry=registry)
        self.first_token = Histogram(
            "sure_serve_first_token_seconds",
            "Time to the answer's first text.",
            buckets=_LATENCY_BUCKETS_SECONDS,
            registry=registry,
        )
        self.in_flight = Gauge(
            "sure_serve_requests_in_flight", "Requests that are running or queued.", registry=registry
        )
        self.model = Gauge(
            "sure_serve_model", "1 for the version served, or 0 if withdrawn.", ["name"], registry=registry
        )
        self.registry_up = Gauge("sure_serve_registry_up", "0 if the registry's last check failed.", registry=registry)
