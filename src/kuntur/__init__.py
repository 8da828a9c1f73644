"""Kuntur, a high-throughput batch system that runs HTCondor's files and commands."""

__version__ = "0.1.0"

# Programs parse this banner to learn which of HTCondor's features they may use.
CONDOR_VERSION = f"$CondorVersion: 25.7.2 2026-12-25 BuildID: Kuntur-{__version__} $"
