"""Formats in which a record has named fields: JSON, tables, data sets and data in memory."""
