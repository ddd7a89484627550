params:
  tools:
    - {type: function, function: {name: find, parameters: {type: object, required: [id]}}}
messages:
  - {role: system, content: Be helpful.}
  - {role: user, content: "{{ input }}"}
