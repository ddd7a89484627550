models:
  default:
    provider: openai
    base_url: ${URL}/v1
    model: m
    params: {temperature: 0.30}
    server_flags: -c 512
    watch: [checks.py]
judge: default
categories:
  short: {assert: [{type: word-count, max: 9}], weights: {word-count: 2}}
