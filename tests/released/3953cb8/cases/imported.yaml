- id: a
  vars: {input: a, shop: Corner Shop}
  dialect: promptfoo
  assert:
    - {type: contains, value: "right about {{ input }}{{ missing }}"}
    - {type: python, value: "len(output) > 3"}
