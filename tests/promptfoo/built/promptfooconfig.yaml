prompts: [file://chat.js, 'file://texts.py:formal', file://script.py]
providers: [openai:chat:m]
tests:
  - description: With each prompt it passes
    vars: {name: Ada, age: 36}
    assert: [{type: contains, value: ADA}]
