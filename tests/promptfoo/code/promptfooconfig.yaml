prompts: ["repeat {{ prompt }}"]
providers: [openai:chat:m]
defaultTest:
  vars: {prompt: '{"n": 3}'}
tests:
  - description: An expression passes
    assert: [{type: javascript, value: "JSON.parse(output).N === 3 && context.vars.prompt.length === 8;"}]
  - description: A body with a reason fails
    assert:
      - type: javascript
        value: |
          const { N } = JSON.parse(output);
          return { pass: N > 5, score: N / 10, reason: `N is ${N}` };
  - description: A score below its threshold fails
    assert: [{type: javascript, value: "output.length / 10", threshold: 0.9}]
  - description: Any score above zero passes
    assert: [{type: javascript, value: "output.length * 100"}]
  - description: Code that throws fails
    assert: [{type: javascript, value: "JSON.parse(output).a.b"}]
  - description: Code that throws, turned round, fails
    assert: [{type: not-javascript, value: "JSON.parse(output).a.b"}]
  - description: A variable in the code passes
    vars: {most: 9}
    metadata: {team: red}
    assert: [{type: javascript, value: "output.length < {{ most }} && context.test.metadata.team === 'red'"}]
  - description: Each kind of JavaScript file passes
    assert:
      - {type: javascript, value: "file://checks.js", config: {most: 9}}
      - {type: javascript, value: "file://checks.mjs:isLoud"}
  - description: Inline Python passes
    assert:
      - {type: python, value: "json.loads(output)['N'] == 3"}
      - type: python
        value: |
          import re
          return {"pass": bool(re.search("N", output)), "score": 0.5, "reason": context["prompt"]}
  - description: A Python file passes
    assert: [{type: python, value: "file://checks.py"}]
  - description: A Python function that raises fails
    assert: [{type: python, value: "file://checks.py:has_total"}]
  - description: After a transform it passes
    options: {transform: JSON.parse(output)}
    assert:
      - {type: javascript, value: output.N === 3}
      - {type: equals, value: '{"N":3}'}
      - {type: equals, value: "6", transform: output.N * 2}
  - description: After a transform in a file it passes
    options: {transform: "file://checks.py:quiet"}
    assert: [{type: contains, value: '"n"'}]
  - description: A transform that throws fails
    vars: {prompt: prose}
    options: {transform: JSON.parse(output)}
    assert: [{type: not-contains, value: x}]
