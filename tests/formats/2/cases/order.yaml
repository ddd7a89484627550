- {id: a, input: a, assert: [{type: contains, value: right}, {type: cost, max: 1}, {type: g-eval, value: Is kind}]}
- {id: b, input: b, assert: [{type: contains, value: right}]}
- {id: c, input: c, assert: [{type: contains, value: right}]}
- {id: history, history: [{role: user, content: Hi}, {role: assistant, content: Hello}], input: d, assert: [{type: contains, value: right}]}
- id: code
  input: e
  transform: output.trim()
  assert: [{type: assert-set, assert: [{type: javascript, value: "output.length > 1"}]}]
