defaults:
  assert:
    - type: is-json
    - {type: json-field, path: order_id, value: "{{ reference }}"}
cases:
  - {id: plain, input: "Please cancel order 77120.", reference: "77120"}
  - {id: hash-sign, input: "Where is order #48213?", reference: "48213"}
  - {id: with-quantity, input: "The 3 mugs in order #60455 arrived broken.", reference: "60455"}
  - {id: with-price, input: "I paid $45 for order #91834 and want a refund.", reference: "91834"}
  - {id: number-first, input: "Order #20977 never arrived.", reference: "20977"}
