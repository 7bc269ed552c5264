"""Predictions as tables: rows of spans, and Arrow columns."""
