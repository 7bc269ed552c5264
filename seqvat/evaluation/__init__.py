"""Scoring a trained model, and finding what it doubts."""
