"""Many runs at once, and reports on runs and models."""
