"""From lessons to a few ranked edits, and a reason for each lesson that is left out."""
