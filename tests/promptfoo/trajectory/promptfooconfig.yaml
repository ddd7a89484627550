# promptfoo sees a tool call only when it runs the tool, and traces that.
tracing: {enabled: true}
providers:
  - id: openai:chat:m
    config:
      tools: file://tools.json
      functionToolCallbacks: {find: "() => 'found'", book: "() => 'booked'"}
defaultTest:
  vars: {prompt: 'call [["find", {"city": "Oslo", "when": {"day": 1, "hour": 9}}], ["book", {}]]'}
tests:
  - description: Tools that were used passes
    assert:
      - {type: "trajectory:tool-used", value: [find, book]}
      - {type: "trajectory:tool-used", value: {name: find, max: 1}}
  - description: A tool that was not used fails
    assert: [{type: "trajectory:tool-used", value: {name: pay, max: 1}}]
  - description: One of the forbidden tools fails
    assert: [{type: "not-trajectory:tool-used", value: [pay, book]}]
  - description: None of the forbidden tools passes
    assert: [{type: "not-trajectory:tool-used", value: [pay, cancel]}]
  - description: The right order passes
    assert: [{type: "trajectory:tool-sequence", value: {mode: exact, steps: [find, book]}}]
  - description: The wrong order fails
    assert: [{type: "trajectory:tool-sequence", value: [book, find]}]
  - description: A part of the arguments passes
    assert: [{type: "trajectory:tool-args-match", value: {name: find, args: {when: {day: 1}}}}]
  - description: A part of the exact arguments fails
    assert: [{type: "trajectory:tool-args-match", value: {name: find, args: {city: Oslo}, mode: exact}}]
  - description: Too many steps fails
    assert: [{type: "trajectory:step-count", value: {type: tool, max: 1}}]
