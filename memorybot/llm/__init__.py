"""Calls to a model. `provider` is the only importer of litellm."""
