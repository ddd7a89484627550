prompts: ["{{ greeting }} {{ name }}"]
providers: [openai:chat:m]
assertionTemplates:
  greets: {type: icontains, value: "{{ greeting }}"}
  half:
    type: assert-set
    threshold: 0.5
    assert: [{type: contains, value: ADA}, {type: contains, value: NOBODY}]
defaultTest: file://defaults.yaml
tests:
  - description: Half of a set passes
    vars: {name: Ada}
    assert: [{$ref: "#/assertionTemplates/half"}]
  - description: None of a set fails
    vars: {name: Bo}
    assert: [{$ref: "#/assertionTemplates/half"}]
  - description: A set counts as one check, so this fails
    vars: {name: Cy}
    threshold: 0.75
    assert:
      - {type: equals, value: "no"}
      - type: assert-set
        assert: [{type: contains, value: C}, {type: contains, value: Y}, {type: contains, value: H}]
  - description: Within its time and cost it passes
    provider: openai:chat:gpt-4o-mini
    vars: {name: Di}
    assert: [{type: latency, threshold: 60000}, {type: cost, threshold: 0.001}]
  - description: Too dear fails
    provider: openai:chat:gpt-4o-mini
    vars: {name: Ed}
    assert: [{type: cost, threshold: 0.000001}]
  - description: Too slow fails
    vars: {name: slowly}
    assert: [{type: latency, threshold: 20}]
scenarios:
  - config:
      - vars: {greeting: Hola}
      - vars: {greeting: Salut}
        assert: [{type: contains, value: HOLA}]
    tests:
      - description: Of a scenario, one passes and one fails
        vars: {name: Fay}
        assert: [{$ref: "#/assertionTemplates/greets"}]
