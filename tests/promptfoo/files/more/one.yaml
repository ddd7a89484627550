- description: A file is trimmed, and passes
  vars: {text: file://texts/long.txt, kind: files}
  assert:
    - {type: icontains, value: "{{ kind }}"}
    - {type: javascript, value: output === context.vars.text.toUpperCase()}
- description: An unset name in a file stays, and passes
  vars: {text: file://texts/unset.txt, kind: files}
  assert: [{type: contains, value: NOBODY}]
- description: A glob is several tests, of which one passes and one fails
  vars: {text: "file://texts/*.txt", kind: globs}
  assert: [{type: contains, value: FROM}]
- description: A YAML file is JSON, and passes
  vars: {text: file://texts/order.yaml, kind: data}
  assert: [{type: equals, value: '{"ID":7,"TAGS":["A"]}'}]
