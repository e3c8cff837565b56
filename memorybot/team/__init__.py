"""What a team shares: digests, the weekly job's workflow and state, and requests to forget."""
