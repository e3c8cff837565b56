"""A model points at written rules that repeat, clash, were waved aside or could move. Code checks and edits."""
