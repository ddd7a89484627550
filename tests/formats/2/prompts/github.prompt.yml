messages: [{role: user, content: "{{input}}"}]
testData: [{input: a}]
evaluators: [{name: right, string: {contains: right}}]
