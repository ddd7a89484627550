prompts: ['[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{ text }}"}]']
providers:
  - {id: "openai:gpt-4o-mini", label: plain}
  - {id: "openai:chat:o3-mini", label: reasoning, config: {temperature: 0.5, max_tokens: 9, reasoning_effort: low}}
  - {id: "openai:chat:gpt-5-mini", label: newer, config: {max_completion_tokens: 500, seed: 7}}
  - {id: "openai:responses:gpt-4.1", label: responses}
  - {id: "anthropic:messages:claude-haiku-4-5", label: claude}
  - {id: "anthropic:messages:claude-opus-4-7", label: opus, config: {temperature: 0.5, max_tokens: 99}}
  - {id: "ollama:chat:qwen2.5:7b", label: ollama, config: {temperature: 0.1, num_predict: 50}}
  - {id: "openrouter:meta/llama", label: router, config: {apiBaseUrl: "{{ env.SERVER }}/v1", apiKeyEnvar: OPENAI_API_KEY}}
tests:
  - description: On each service it passes
    vars: {text: 'say "hi"'}
    assert: [{type: equals, value: 'SAY "HI"'}]
