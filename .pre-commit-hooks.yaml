- id: promptreg
  name: promptreg
  description: Check the prompts that the pushed commit affects.
  entry: promptreg hook run
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: 3.2.0
