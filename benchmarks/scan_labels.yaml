# The prompts of public repositories, for benchmarks/scan.py. Model-labelled, by reading, before a scan was run on each.
# A prompt is the line on which its text starts, a list of lines if it has several texts, or `file` for a whole file.
tuned:
  vercel/ai-chatbot@9d5d8a3e:
    artifacts/text/server.ts: [14]
    lib/ai/prompts.ts: [4, 40, 51, 79, 105, 121, 126]
    lib/ai/tools/request-suggestions.ts: [46]
  dzhng/deep-research@f02c70f:
    src/deep-research.ts: [54, 102, 137, 164]
    src/feedback.ts: [17]
    src/prompt.ts: [3]
  langchain-ai/open_deep_research@408da44:
    src/legacy/configuration.py: [8]
    src/legacy/graph.py: [98, 115, 314]
    src/legacy/multi_agent.py: [203, 324]
    src/legacy/prompts.py: [1, 29, 83, 111, 146, 168, 200, 265, 342, 446]
    src/legacy/utils.py: [319]
    src/open_deep_research/prompts.py: [3, 44, 79, 138, 186, 224, 228, 311]
  TheR1D/shell_gpt@a082bd5:
    sgpt/role.py: [16, 24, 30, 37]
  virattt/ai-hedge-fund@eff8a732:
    hedge_fund/features/snapshot.py: [91]
    hedge_fund/signals/buffett.py: [22]
    hedge_fund/signals/druckenmiller.py: [24]
    hedge_fund/signals/graham.py: [22]
    hedge_fund/signals/lynch.py: [22]
    hedge_fund/signals/munger.py: [22]
  Azure-Samples/rag-postgres-openai-python@007bb76:
    evals/generate_prompt.txt: [file]
    src/backend/fastapi_app/prompts/answer.txt: [file]
    src/backend/fastapi_app/prompts/query.txt: [file]
    src/backend/fastapi_app/rag_advanced.py: [112]
  gpt-engineer-org/gpt-engineer@a90fcd54:
    gpt_engineer/core/default/steps.py: [181, 327]
    gpt_engineer/tools/custom_steps.py: [112, 168, 173]
    gpt_engineer/preprompts/clarify: [file]
    gpt_engineer/preprompts/entrypoint: [file]
    gpt_engineer/preprompts/file_format: [file]
    gpt_engineer/preprompts/file_format_diff: [file]
    gpt_engineer/preprompts/file_format_fix: [file]
    gpt_engineer/preprompts/generate: [file]
    gpt_engineer/preprompts/improve: [file]
    gpt_engineer/preprompts/philosophy: [file]
    gpt_engineer/preprompts/roadmap: [file]
  appleboy/CodeGPT@5780dcb:
    prompt/templates/code_review_file_diff.tmpl: [file]
    prompt/templates/conventional_commit.tmpl: [file]
    prompt/templates/summarize_file_diff.tmpl: [file]
    prompt/templates/summarize_title.tmpl: [file]
    prompt/templates/translation.tmpl: [file]
  crewAIInc/crewAI-examples@da94a91e/crews/marketing_strategy:
    src/marketing_posts/config/agents.yaml: [[2, 4, 7], [12, 14, 17], [22, 24, 27], [34, 36, 40]]
    src/marketing_posts/config/tasks.yaml: [[2, 8], [13, 17], [21, 26], [31, 34], [38, 41]]
  crewAIInc/crewAI-examples@da94a91e/crews/trip_planner:
    tools/browser_tools.py: [[25, 27, 29], 34]
    trip_agents.py: [[13, 14, 16], [25, 26, 27], [37, 38, 40]]
    trip_tasks.py: [[9, 29], [34, 57], [62, 87], 91]
  interviewstreet/hiring-agent@3cc8bc9:
    github.py: [383]
    prompts/templates/awards.jinja: [file]
    prompts/templates/basics.jinja: [file]
    prompts/templates/education.jinja: [file]
    prompts/templates/github_project_selection.jinja: [file]
    prompts/templates/projects.jinja: [file]
    prompts/templates/resume_evaluation_criteria.jinja: [file]
    prompts/templates/resume_evaluation_system_message.jinja: [file]
    prompts/templates/skills.jinja: [file]
    prompts/templates/system_message.jinja: [file]
    prompts/templates/work.jinja: [file]
  Nutlope/llamacoder@4e2ee75:
    app/api/generate-chat-title/route.ts: [112]
    lib/chat-auto-fix.ts: [4, 24]
    lib/prompt-config.ts: [68, 84, 92, 137, 165, 345, 348, 377, 401, 422, 438, 454, 470, 550, 585]
    lib/prompts.ts: [4, 26, 37]
  TauricResearch/TradingAgents@85946c2f6:
    tradingagents/agents/analysts/fundamentals_analyst.py: [26, 36]
    tradingagents/agents/analysts/market_analyst.py: [25, 62]
    tradingagents/agents/analysts/news_analyst.py: [28, 37]
    tradingagents/agents/analysts/sentiment_analyst.py: [86, 131]
    tradingagents/agents/managers/portfolio_manager.py: [42]
    tradingagents/agents/managers/research_manager.py: [25]
    tradingagents/agents/researchers/bear_researcher.py: [27]
    tradingagents/agents/researchers/bull_researcher.py: [27]
    tradingagents/agents/risk_mgmt/aggressive_debator.py: [24]
    tradingagents/agents/risk_mgmt/conservative_debator.py: [24]
    tradingagents/agents/risk_mgmt/neutral_debator.py: [24]
    tradingagents/agents/trader/trader.py: [32, 41]
    tradingagents/agents/utils/agent_utils.py: [137, 208]
    tradingagents/graph/reflection.py: [21]
  ItzCrazyKns/Perplexica@d7b020e:
    src/lib/agents/search/researcher/actions/academicSearch.ts: [10]
    src/lib/agents/search/researcher/actions/done.ts: [4]
    src/lib/agents/search/researcher/actions/plan.ts: [12]
    src/lib/agents/search/researcher/actions/scrapeURL.ts: [13]
    src/lib/agents/search/researcher/actions/socialSearch.ts: [10]
    src/lib/agents/search/researcher/actions/uploadsSearch.ts: [22]
    src/lib/agents/search/researcher/actions/webSearch.ts: [13, 26, 46]
    src/lib/agents/search/widgets/calculationWidget.ts: [15]
    src/lib/agents/search/widgets/stockWidget.ts: [27]
    src/lib/agents/search/widgets/weatherWidget.ts: [26]
    src/lib/prompts/media/image.ts: [3]
    src/lib/prompts/media/videos.ts: [3]
    src/lib/prompts/search/classifier.ts: [1]
    src/lib/prompts/search/researcher.ts: [16, 101, 202]
    src/lib/prompts/search/writer.ts: [6]
    src/lib/prompts/suggestions/index.ts: [1]
  langchain-ai/executive-ai-assistant@758db71:
    eaia/main/draft_response.py: [19, 73]
    eaia/main/find_meeting_time.py: [15]
    eaia/main/rewrite.py: [10]
    eaia/main/triage.py: [16]
    eaia/reflection_graphs.py: [8, 9, 10, 11, 34, 122]
  openai/openai-cs-agents-demo@bd7bfca:
    python-backend/airline/agents.py: [36, 66, 94, 123, 147, 163]
    python-backend/airline/guardrails.py: [28, 64]
  VectifyAI/PageIndex@febcec6:
    pageindex/page_index.py: [23, 49, 105, 126, 144, 161, 178, 188, 201, 242, 272, 304, 454, 501, 536, 728]
    pageindex/utils.py: [576, 597]
  The-Pocket/PocketFlow-Tutorial-Codebase-Knowledge@05b24cb:
    nodes.py: [135, 140, 305, 309, 466, 666, 678]
  Nutlope/turboseek@cbca440:
    app/api/getAnswer/route.ts: [20]
    app/api/getSimilarQuestions/route.ts: [30]
  miurla/morphic@ccdb89d8:
    lib/agents/prompts/search-mode-prompts.ts: [13, 29, 168, 214]
    lib/agents/title-generator.ts: [39]
    lib/render/prompt.ts: [8, 74]
    lib/streaming/helpers/compact-historical-messages.ts: [14]
    lib/utils/search-config.ts: [68, 78, 95, 101]
  di-sukharev/opencommit@0017a3b:
    src/modules/commitlint/prompts.ts: [208, 211, 222, 274]
    src/prompts.ts: [15, 17, 29, 95, 106, 107, 111, 116, 131, 142, 144, 149]
  langchain-ai/local-deep-researcher@0be4c86:
    src/ollama_deep_researcher/graph.py: [289, 295, 373]
    src/ollama_deep_researcher/prompts.py: [9, 28, 36, 44, 74, 86, 102]
    src/ollama_deep_researcher/utils.py: [348]
  tonykipkemboi/crewai-gmail-automation@0946e17:
    src/gmail_crew_ai/config/agents.yaml: [[2, 4, 7], [16, 18, 21], [30, 32, 35], [44, 46, 48], [57, 59, 62], [71, 72, 73]]
    src/gmail_crew_ai/config/tasks.yaml: [[2, 51], [57, 87], [101, 124], [134, 154], [162, 216]]
  Darwin-lfl/langmanus@a69eabf:
    src/graph/nodes.py: [19]
    src/prompts/browser.md: [file]
    src/prompts/coder.md: [file]
    src/prompts/coordinator.md: [file]
    src/prompts/file_manager.md: [file]
    src/prompts/planner.md: [file]
    src/prompts/reporter.md: [file]
    src/prompts/researcher.md: [file]
    src/prompts/supervisor.md: [file]
held out:
  guy-hartstein/company-research-agent@a759308:
    backend/nodes/briefing.py: [48]
    backend/nodes/researchers/base.py: [62, 63]
    backend/prompts.py: [10, 41, 67, 86, 108, 115, 117, 147, 149, 202, 209, 215, 222, 228]
  vercel-labs/natural-language-postgres@52cfb49:
    app/actions.ts: [13, 54, 114, 130, 150, 156]
  gabrielchua/open-notebooklm@704569b:
    prompts.py: [5, 59, 61, 63, 66, 67]
    utils.py: [64, 65]
  ahmedkhaleel2004/gitdiagram@364d709:
    src/server/generate/prompts.ts: [1, 21]
