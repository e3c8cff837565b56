"""GitHub's API, with state, over a real bare repository.

`state` has the settings, `people` what people do on the site, and `faults` what can go wrong.
"""

from tests.support.fake_github.server import FakeGitHub

__all__ = ["FakeGitHub"]
