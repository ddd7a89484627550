models:
  default:
    provider: openai
    base_url: ${URL}/v1
    model: m
    api_key_env: GOLDEN_KEY
    params: {max_tokens: 60}
    price: {input: 1, output: 2, cached_input: 0.5}
  unnamed: {provider: openai, base_url: "${URL}/v1", api_key_env: GOLDEN_KEY}
  responses: {provider: openai, api: responses, base_url: "${URL}/v1", model: m, params: {max_tokens: 40}}
  claude: {provider: anthropic, base_url: "${URL}/v1", model: m, api_key_env: GOLDEN_KEY, params: {max_tokens: 50}}
  scorer: {provider: openai, base_url: "${URL}/v1", model: scorer, api_key_env: GOLDEN_KEY}
  python: {provider: python, function: "models/function.py:answer", watch: [models/sign.txt]}
  http:
    provider: http
    url: ${URL}/app
    headers: {x-team: blue}
    body: {messages: "{{ messages }}", question: "{{ input }}", seed: "{{ seed }}"}
    output: output
  exec: {provider: promptfoo, model: "exec:sh models/answer.sh", watch: [models/answer.sh], config: {mood: calm}}
  call-api: {provider: promptfoo, function: models/call_api.py, watch: [models/call_api.py]}
  address:
    provider: promptfoo
    url: ${URL}/app
    body: {messages: [{role: system, content: "{{ prompt }}"}, {role: user, content: "{{ input }}"}]}
    config: {transformResponse: json.output}
  mirror: {provider: mirror, api_key_env: GOLDEN_KEY, params: {top_k: 2}, config: {mark: "!"}}
judge: scorer
embeddings: scorer
retries: 0
gate: {require_bless: true, max_cost_growth: 0.5}
categories:
  short: {assert: [{type: word-count, max: 9}]}
prompts:
  python-constant: {file: src/texts.py, symbol: RULES, template: format, params: {temperature: 0}}
  python-chat: {file: src/texts.py, symbol: {system: Support.RULES, user: Support.QUESTION}, template: format}
  typescript-constant: {file: src/texts.ts, symbol: RULES}
  yaml-value: {file: src/agents.yaml, symbol: "agents[0].goal"}
  json-value: {file: src/agents.json, symbol: chat}
  toml-value: {file: src/agents.toml, symbol: writer.backstory, samples: 2}
  prompty-1: {file: src/first.prompty, model: unnamed}
  prompty-2: {file: src/second.prompty}
  flows/*: {file: src/flows/*.prompt}
  imported: {file: src/imported.json, format: promptfoo}
  by-responses: {file: src/plain.txt, model: responses}
  by-python: {file: src/plain.txt, model: python}
  by-http: {file: src/plain.txt, model: http}
  by-exec: {file: src/plain.txt, model: exec}
  by-call-api: {file: src/plain.txt, model: call-api}
  by-address: {file: src/plain.txt, model: address}
apps:
  python-app:
    function: apps/desk.py:run
    watch: [apps/notes]
    volatile: ['\d{4}-\d\d-\d\d']
    env: {SHOP: Corner Shop, TODAY: "${DATE}"}
  javascript-app: {function: "apps/desk.mjs:run"}
  command-app: {command: [python3, apps/command.py, "{{ input }}"], watch: [apps/command.py], env: {SHOP: Kiosk}}
  anthropic-app: {function: "apps/claude.py:run", model: claude}
  built: {function: "apps/build.py:build", returns: prompt, params: {temperature: 0.1}}
  built-in-javascript: {function: "apps/build.mjs:build", returns: prompt}
