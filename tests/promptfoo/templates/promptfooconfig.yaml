prompts:
  - {id: file://two.txt, label: two}
  - {id: file://dumped.json, label: dumped}
  - {id: file://chat.yaml, label: chat}
  - {id: file://notes.md, label: notes}
  - {id: file://picture.json, label: picture}
providers: [openai:chat:m]
defaultTest:
  options: {disableVarExpansion: true}
  vars: {items: [{name: mug}, {name: cap}], order: {id: 7, note: é}, urgent: true, tags: [a, b], text: "say \"hi\"\n"}
tests:
  - description: Of two prompts in a file, one passes and one fails
    prompts: [two]
    assert: [{type: contains, value: "2=CAP"}]
  - description: Each other prompt passes
    prompts: [dumped, chat, notes]
    assert: [{type: contains, value: 'SAY "HI"'}]
  - description: With a picture it passes
    prompts: [picture]
    vars: {dot: file://dot.png}
    assert: [{type: equals, value: text image_url}]
