"""The three ways of merging. Each returns the base branch's new tip."""

from tests.support.fake_github.objects import Identity


def squash(objects, pull, tip, tree, commits):
    messages = [commit.message.strip() for commit in commits if len(commit.parents) == 1]
    subject, _, rest = messages[0].partition("\n")
    if len(messages) > 1:
        subject, rest = pull["title"], "\n\n".join(f"* {message}" for message in messages)
    message = f"{subject} (#{pull['number']})\n\n{rest.strip()}".strip()
    return objects.write_commit(tree, [tip], message, Identity.of(pull["user"]["login"]))


def merge(objects, pull, tip, tree, commits):
    source = pull["head"]["label"].replace(":", "/")
    message = f"Merge pull request #{pull['number']} from {source}\n\n{pull['title']}"
    return objects.write_commit(tree, [tip, pull["head"]["sha"]], message, Identity.of("maintainer"))


def rebase(objects, pull, tip, tree, commits):
    """Always makes new commits, unsigned, and drops those that change nothing."""
    for commit in commits:
        if len(commit.parents) == 1:
            picked = objects.picked_tree(commit, onto=tip)
            assert picked, "the branch cannot be rebased, because of conflicts"
            if picked != objects.tree_of(tip):
                tip = objects.write_commit(
                    picked, [tip], commit.message, commit.author, Identity.of("maintainer")
                )
    return tip


METHODS = {"squash": squash, "merge": merge, "rebase": rebase}
