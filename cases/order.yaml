# Model-written messages. The reference is the order number in each.
defaults:
  assert:
    - type: is-json
    - {type: json-field, path: order_id, value: "{{ reference }}"}
cases:
  - {id: where-is, input: "Where is order #48213?", reference: "48213", tags: [core]}
  - {id: broken-mugs, input: "The 3 mugs in order #60455 arrived broken.", reference: "60455", tags: [core]}
  - {id: refund, input: "I paid $45 for order #91834 and want a refund.", reference: "91834", tags: [core]}
  - {id: never-arrived, input: "Order #20977 never arrived.", reference: "20977"}
  - {id: wrong-colour, input: "The jacket from order #73016 is the wrong colour.", reference: "73016"}
  - {id: new-address, input: "Can you send order #55402 to my office instead?", reference: "55402"}
  - {id: charged-twice, input: "I was charged twice for order #18649.", reference: "18649"}
  - {id: missing-item, input: "One of the 4 plates is missing from order #82731.", reference: "82731"}
  - {id: invoice, input: "I need an invoice for order #39058, please.", reference: "39058"}
  - {id: cancel, input: "Please cancel order 77120.", reference: "77120", tags: [core]}
  - {id: late, input: "It has been 12 days and order 64390 is still not here.", reference: "64390"}
  - {id: exchange, input: "I want to exchange the shoes from order 27584.", reference: "27584"}
