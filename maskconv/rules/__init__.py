"""The checks: plain functions, each with its explanation beside it."""
