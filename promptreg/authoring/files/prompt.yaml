version: 1.0.0
messages:
  - role: system
    content: Extract the order number from the customer message. Reply with JSON only.
  - role: user
    content: Can you check order 10001? It cost $20.
  - role: assistant
    content: '{"order_id": "10001"}'
  - role: user
    content: "My 2 shirts from order #35792 are too small."
  - role: assistant
    content: '{"order_id": "35792"}'
  - role: user
    content: "{{ input }}"
