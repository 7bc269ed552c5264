"""Sentences, tag schemes, tokenizers, vocabularies and readers. Only `batch` imports torch."""
