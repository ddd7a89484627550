- id: twice
  turns: [{user: hi}, {user: again}]
  reference: AGAIN
  assert: [{type: sees-trace}, {type: repeats, threshold: 0.5}, {type: agrees}]
- id: history
  history: [{role: user, content: Hi}, {role: assistant, content: Hello}]
  input: look
  assert: [{type: not-repeats, value: absent}]
