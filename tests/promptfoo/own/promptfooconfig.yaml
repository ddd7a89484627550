prompts: ["Ask: {{ text }}"]
providers:
  - {id: "file://provider.mjs", label: javascript, config: {end: "!"}}
  - {id: "file://provider.py", label: python, config: {end: "!"}}
  - {id: "exec:node command.js", label: command}
  - id: http
    label: address
    config:
      url: "{{ env.SERVER }}/app"
      method: POST
      headers: {Content-Type: application/json}
      body: {question: "{{ prompt }}", user: "{{ user }}"}
      transformResponse: json.reply.text + "!"
tests:
  - description: On each provider it passes
    vars: {text: 'say "hi"', user: ada}
    assert: [{type: equals, value: 'ASK: SAY "HI"!'}]
  - description: On each provider it fails
    vars: {text: bye, user: bo}
    assert: [{type: contains, value: HI}]
  - description: With metadata it passes
    provider: {id: "file://provider.mjs", config: {end: "?"}}
    vars: {text: who, user: cy}
    assert: [{type: javascript, value: "context.providerResponse.metadata.user === 'cy' && output.endsWith('?')"}]
  - description: On echo it passes
    provider: echo
    vars: {text: again}
    assert: [{type: equals, value: "Ask: again"}]
