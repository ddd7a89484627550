models:
  default:
    provider: local
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    params: {temperature: 0.3, max_tokens: 40}

gate:
  require_bless: true
