"""Installing memorybot in a clone and for a team, its background worker, `doctor` and the demo."""
