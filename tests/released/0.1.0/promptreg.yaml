models:
  default:
    provider: openai
    base_url: ${URL}/v1
    model: m
    api_key_env: GOLDEN_KEY
    server_flags: -c 512
    price:
      input: 1
      output: 2
    params:
      max_tokens: 60
  anthropic:
    provider: anthropic
    base_url: ${URL}/v1
    model: m
    api_key_env: GOLDEN_KEY
    params:
      max_tokens: 50
  ollama:
    provider: ollama
    base_url: ${URL}/v1
    model: m
    api_key_env: GOLDEN_KEY
    params:
      max_tokens: 50
      num_ctx: 512
  http:
    provider: http
    url: ${URL}/app
    output: output
    headers:
      x-team: blue
  python:
    provider: python
    function: app.py:answer
    watch:
    - letter.txt
  scorer:
    provider: openai
    base_url: ${URL}/v1
    model: scorer
    api_key_env: GOLDEN_KEY
  small:
    provider: local
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    params:
      temperature: 0
      max_tokens: 8
  shout:
    provider: shout
    config:
      mark: '!'
judge: scorer
embeddings: scorer
retries: 0
gate:
  require_bless: true
categories:
  short:
    assert:
    - type: word-count
      max: 9
    weights:
      word-count: 2
