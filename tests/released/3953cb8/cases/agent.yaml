- {id: a, input: a, assert: [{type: contains, value: right}]}
- id: stubbed
  input: CALL
  max_steps: 3
  tools:
    find: [{when: {id: 7}, result: found}, {error: no such order}]
  assert:
    - {type: tool-sequence, value: [{name: find, arguments: {id: 7}}]}
    - {type: valid-tool-calls}
    - {type: steps, max: 2}
