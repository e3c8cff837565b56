"""Instruction files: their Markdown, which agent loads what, and applying and checking an edit."""
