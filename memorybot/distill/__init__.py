"""From evidence to lessons in four steps: triage, extract, consolidate, compare."""
