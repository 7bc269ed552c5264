"""From a config to a trained archive."""
