models:
  default: {provider: local, model: HuggingFaceTB/SmolLM2-135M-Instruct}
apps:
  desk: {function: "app/desk.py:run", watch: [app]}
