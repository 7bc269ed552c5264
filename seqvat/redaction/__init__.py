"""Copies of text and files that are safe to send: they hold only what was decoded, visible and judged. No torch."""
