name: Triage
model: openai/gpt-4o
modelParameters: {temperature: 0.5}
messages:
  - {role: system, content: Be helpful.}
  - {role: user, content: "{{input}}"}
testData: [{input: a, expected: right}]
evaluators:
  - {name: is right, string: {contains: "{{expected}}"}}
