"""Wires `serve`, and holds `doctor`, `demo`, `init` and the objects of OpenSearch Dashboards."""
