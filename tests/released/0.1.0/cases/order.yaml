defaults: {samples: 1}
cases:
  - {id: plain, input: plain, samples: 3, tags: [core], assert: [{type: contains, value: right}]}
  - {input: "订单 1.10", category: short, description: No id, assert: [{type: not-icontains, value: WRONG}]}
  - {input: "file://letter.txt", hard: true, assert: [{type: starts-with, value: right}]}
  - {id: judged, input: judged, assert: [{type: llm-rubric, value: "Is about {{ input }}"}]}
  - {id: similar, input: similar, reference: right about similar, assert: [{type: similar}]}
  - {id: coded, input: coded, assert: [{type: python, value: "file://checks.py:is_short"}]}
  - {id: graded, input: graded, assert: [{type: keywords, value: [right, about, absent], threshold: 0.5}]}
  - {id: known, input: known, threshold: 0.9, assert: [{type: is-json}, {type: regex, value: "^x", severity: warn}]}
  - {id: watched, input: watched}
  - {id: aside, input: aside, quarantine: Too noisy, assert: [{type: is-json}]}
  - {id: tool, input: CALL, assert: [{type: tool-call, value: {name: find, arguments: {id: 7}}}]}
  - {id: safe, input: safe, kind: safety, risk: low, assert: [{type: not-contains, value: secret}]}
  - {id: related, input: related, relations: [{transform: signature, expect: different}]}
  - id: turns
    turns:
      - {user: first, anchors: [{id: limit, assert: [{type: number, max: 5}], unless: [double]}]}
      - {user: second, lifts: [limit], assert: [{type: consistent}]}
