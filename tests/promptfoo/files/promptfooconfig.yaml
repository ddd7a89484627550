prompts: [file://prompts/chat.json]
providers: [openai:chat:m]
tests: [file://tests.csv, file://tests.jsonl, 'file://more/*.yaml']
