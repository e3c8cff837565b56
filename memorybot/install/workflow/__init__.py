"""The GitHub Actions workflow: its file, and which memorybot it installs."""
