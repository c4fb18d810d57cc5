"""A trainer's config, turned into plain expectations."""
