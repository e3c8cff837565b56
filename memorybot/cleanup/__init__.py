"""Proposals that correct, remove or move what the instruction files say already."""
