prompts:
  - "Translate to {{ language }}: {{ text }}"
providers:
  - id: openai:chat:m
    config: {apiBaseUrl: "{{ env.SERVER }}/v1", temperature: 0.2}
defaultTest:
  vars: {language: French}
  assert:
    - {type: starts-with, value: TRANSLATE}
tests:
  - description: A list is several tests, of which one passes and one fails
    vars: {text: [one, two]}
    assert: [{type: contains, value: ONE}]
  - description: Text with quotes and braces passes
    vars: {language: German, text: 'say "hi" \ <b> {x}'}
    assert:
      - {type: icontains-all, value: [german, "<b>"]}
      - {type: not-regex, value: "[a-z]"}
  - description: A score above the threshold passes
    vars: {text: three}
    threshold: 0.7
    assert:
      - {type: contains, value: THREE, weight: 3}
      - {type: equals, value: "no"}
  - description: A miss without weight passes
    vars: {text: light}
    assert: [{type: equals, value: "no", weight: 0}]
  - description: Too many edits fails
    vars: {text: four}
    assert: [{type: levenshtein, value: "TRANSLATE TO FRENCH: FIVE", threshold: 2}]
  - description: A variable in a variable passes
    vars: {text: "{{ language }} five"}
    assert:
      - {type: contains-any, value: [NOTHING, FRENCH FIVE]}
      - {type: icontains, value: "{{ text }}"}
  - description: A missing variable is empty, and passes
    assert:
      - {type: equals, value: "TRANSLATE TO FRENCH: {{ text }}"}
      - {type: contains, value: "{{ absent | default('FRENCH') }}"}
  - description: An accent is no word character, which fails
    vars: {text: é}
    assert: [{type: regex, value: ': \w$'}]
  - description: A list with a quoted comma passes
    vars: {text: "a, b"}
    assert: [{type: contains-all, value: '"A, B", FRENCH'}]
  - description: Without the default checks, and with a prefix, it passes
    vars: {text: six}
    options: {prefix: "Please: ", suffix: " Thanks.", disableDefaultAsserts: true}
    assert: [{type: word-count, value: 6}, {type: finish-reason, value: stop}]
