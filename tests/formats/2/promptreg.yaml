models:
  default: {provider: openai, base_url: "${URL}/v1", model: m, price: {input: 1, output: 2, cached_input: 0.5}}
judge: default
gate: {max_cost_growth: 0.5}
prompts:
  python: {file: texts.py, symbol: RULES, template: format}
  typescript: {file: texts.ts, symbol: RULES}
  imported: {file: imported.txt, format: promptfoo}
apps:
  desk: {function: "desk.py:run", watch: [desk.py]}
