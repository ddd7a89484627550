- {input: 订单 1.10, category: short, assert: [{type: contains, value: right}]}
- {id: judged, input: a, vars: {release: 1.10}, assert: [{type: llm-rubric, value: "Is about {{ input }}"}]}
- {id: coded, input: b, assert: [{type: python, value: "file://checks.py"}]}
- {id: known, input: c, threshold: 0.9, assert: [{type: is-json}, {type: regex, value: "^x", severity: warn}]}
- {id: watched, input: d}
- {id: safe, input: e, kind: safety, risk: low, samples: 1, assert: [{type: not-contains, value: secret}]}
- {id: related, input: f, samples: 1, relations: [{transform: signature, expect: different}]}
- id: turns
  samples: 1
  turns:
    - {user: g, anchors: [{id: limit, assert: [{type: number, max: 5}], unless: [double]}]}
    - {user: h, lifts: [limit]}
