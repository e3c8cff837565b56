- id: memorybot-post-commit
  name: memorybot
  description: Collects coding agents' sessions in the background after a commit.
  entry: hooks/pre-commit-entry post-commit
  stages: [post-commit]
  <<: &background
    language: script
    always_run: true
    pass_filenames: false
    minimum_pre_commit_version: 3.2.0
- id: memorybot-post-rewrite
  name: memorybot
  description: Keeps sessions linked to commits after an amend or a rebase.
  entry: hooks/pre-commit-entry post-rewrite
  stages: [post-rewrite]
  <<: *background
- id: memorybot-pre-push
  name: memorybot
  description: Shares digests in the background, if the developer has agreed to that.
  entry: hooks/pre-commit-entry pre-push
  stages: [pre-push]
  <<: *background
