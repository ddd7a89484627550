- {id: a, input: a, assert: [{type: contains, value: right}]}
- {id: meant, input: meant, assert: [{type: contains, value: right}]}
- id: judged
  input: judged
  samples: 1
  vars: {context: Orders leave daily.}
  assert:
    - {type: g-eval, value: [Is kind, Is short]}
    - {type: context-faithfulness}
    - {type: llm-rubric, value: Is polite, judge: default}
- {id: similar, input: similar, samples: 1, reference: right about similar, assert: [{type: similar}]}
- id: history
  history: [{role: user, content: Hi}, {role: assistant, content: Hello}]
  input: history
  samples: 1
  assert: [{type: contains, value: right}, {type: cost, max: 1}]
- {id: picture, input: picture, samples: 1, vars: {photo: "file://dot.png"}, assert: [{type: contains, value: right}]}
- id: coded
  input: coded
  samples: 1
  transform: output.trim()
  assert:
    - {type: python, value: "file://checks.py:is_short", config: {most: 80}}
    - {type: assert-set, threshold: 0.5, assert: [{type: javascript, value: "output.length > 1"}, {type: is-json}]}
