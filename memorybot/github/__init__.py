"""One repository on GitHub, through PyGithub. Nothing but plain values leaves this package."""
