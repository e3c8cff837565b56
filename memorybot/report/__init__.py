"""Reports for people: runs, the scorecard, `why` and search."""

"""For people: the scorecard, `why` and search."""
