params: {max_tokens: 16}
messages:
  - {role: system, content: Extract the order number.}
  - {role: user, content: "My 2 shirts from order #35792 are too small."}
  - {role: assistant, content: '{"order_id": "35792"}'}
  - {role: user, content: "{{ input }}"}
