- id: twice
  turns: [{user: hi}, {user: again}]
  assert: [{type: is-loud}, {type: echoes, value: AGAIN}]
