providers:
  - {id: "openai:chat:m", config: {tools: "file://tools.json"}}
defaultTest:
  vars: {prompt: 'call [["find", {"city": "Oslo"}]]'}
tests:
  - description: A text check sees the call, and passes
    assert: [{type: contains, value: Oslo}, {type: is-json}]
  - description: A forbidden word in the call fails
    assert: [{type: not-contains, value: Oslo}]
  - description: Code sees the call, and passes
    assert:
      - {type: javascript, value: "JSON.parse(output[0].function.arguments).city === 'Oslo'"}
      - {type: python, value: "output[0]['function']['name'] == 'find'"}
  - description: A valid call passes
    assert: [{type: is-valid-openai-tools-call}, {type: tool-call-f1, value: [find]}]
  - description: A call without its argument fails
    vars: {prompt: 'call [["find", {}]]'}
    assert: [{type: is-valid-openai-tools-call}]
  - description: No call fails
    vars: {prompt: hello}
    assert: [{type: is-valid-openai-tools-call}]
  - description: A tool too few fails
    assert: [{type: tool-call-f1, value: [find, book], threshold: 0.7}]
  - description: An answer in a schema is parsed, and passes
    vars: {prompt: 'repeat {"a": 1}'}
    options:
      response_format: {type: json_schema, json_schema: {name: a, strict: true, schema: {type: object}}}
    assert: [{type: javascript, value: output.A === 1}]
