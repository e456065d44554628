"""Wraps Prometheus's rule file as the Prometheus Operator takes it."""

import textwrap
from pathlib import Path

MONITORING = Path(__file__).parents[1] / "manifests/monitoring"
_HEAD = """\
# Written by `make pipelines` from alerts.yaml. Give it the labels that your Prometheus's ruleSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sure-pipeline
spec:
"""


def build_prometheus_rule() -> str:
    """Returns the YAML of a PrometheusRule that holds the rules in alerts.yaml."""
    rules = (MONITORING / "alerts.yaml").read_text()
    return _HEAD + textwrap.indent(rules, "  ")


if __name__ == "__main__":
    (MONITORING / "prometheus-rule.yaml").write_text(build_prometheus_rule())
