- id: a
  input: a
  assert:
  - type: contains
    value: right
