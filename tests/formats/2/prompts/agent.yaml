version: 1.0.0
messages:
  - role: system
    content: |
      Be helpful.
  - role: user
    content: "{{ input }}"
params:
  tools: [{type: function, function: {name: find, parameters: {type: object}}}]
