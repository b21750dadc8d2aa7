"""Builds the dashboards' JSON with grafana-foundation-sdk."""
