# Model-written messages. The reference is the order number in each.
defaults:
  assert: [{type: json-field, path: order_id, value: "{{ reference }}"}]
cases:
  - {id: never-arrived, input: "Order #20977 never arrived.", reference: "20977"}
  - {id: charged-twice, input: "I was charged twice for order #18649.", reference: "18649"}
