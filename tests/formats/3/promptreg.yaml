models:
  default: {provider: openai, base_url: "${URL}/v1", model: m}
  claude: {provider: anthropic, base_url: "${URL}/v1", model: c, params: {max_tokens: 50}}
judge: default
embeddings: default
apps:
  desk: {function: "desk.py:run", watch: [desk.py], model: [default, claude]}
