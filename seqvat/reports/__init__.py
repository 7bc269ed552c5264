"""Pages, charts, tables and model cards, for people to read."""
