"""Runs the stages in order, handing each its input as values."""
