providers: [openai:chat:m]
defaultTest:
  options:
    provider: {text: "openai:chat:grader", embedding: "openai:embedding:vectors"}
tests:
  - description: A rubric that is met passes
    vars: {prompt: a splendid answer}
    assert:
      - {type: llm-rubric, value: "Answers {{ prompt | length }} things"}
      - {type: g-eval, value: [Is kind, Is short]}
      - {type: model-graded-closedqa, value: Is kind}
      - {type: factuality, value: It is so}
  - description: A rubric that is missed fails
    vars: {prompt: a poor answer}
    assert: [{type: llm-rubric, value: Is kind}]
  - description: A criterion that is missed fails
    vars: {prompt: a poor reply}
    assert: [{type: g-eval, value: Is kind}]
  - description: A score below the rubric's threshold fails
    vars: {prompt: a splendid reply}
    assert: [{type: llm-rubric, value: Is kind, threshold: 0.95}]
  - description: A wrong fact fails
    vars: {prompt: a poor fact}
    assert: [{type: factuality, value: It is so}]
  - description: With a harsher grader of its own it fails
    vars: {prompt: a splendid try}
    assert: [{type: llm-rubric, value: Is kind, provider: "openai:chat:grader-harsh"}]
  - description: With a grader in code it passes
    vars: {prompt: a poor try}
    assert: [{type: llm-rubric, value: Is kind, provider: "file://lenient.js"}]
  - description: With a prompt of its own for the grader it passes
    vars: {prompt: a splendid word}
    options: {rubricPrompt: "Is this good? {{ output }} It must be: {{ rubric }}"}
    assert: [{type: llm-rubric, value: kind}]
  - description: A near text passes
    vars: {prompt: abc abc}
    assert: [{type: similar, value: abc, threshold: 0.9}]
  - description: A far text fails
    vars: {prompt: xyz}
    assert: [{type: similar, value: abc}]
