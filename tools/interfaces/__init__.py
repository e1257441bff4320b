"""Describing the public interfaces, and holding them against the baselines. docs/compatibility.md has the rules."""
