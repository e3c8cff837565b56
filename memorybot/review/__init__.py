"""The memory branch, its pull request, and what people decide about them."""
