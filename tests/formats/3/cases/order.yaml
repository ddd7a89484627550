- id: a
  input: a
  assert:
  - type: contains
    value: right
- id: b
  input: b
  assert:
  - type: contains
    value: right
- id: c
  input: c
  assert:
  - type: contains
    value: right
- id: retired
  input: retired
  assert:
  - type: contains
    value: right
- id: judged
  input: judged
  assert:
  - type: llm-rubric
    value: Is right
- id: similar
  input: similar
  assert:
  - type: similar
    value: right about similar
- id: safe
  input: safe
  assert:
  - type: not-contains
    value: secret
  kind: safety
  samples: 3
- id: warned
  input: warned
  assert:
  - type: contains
    value: right
  - type: contains
    value: please
    severity: warn
- id: d
  input: d
  assert:
  - type: contains
    value: right
