# Public prompts for suggest_real.py, and edits of them. The edits and their labels are a model's, and were written
# before any suite was made. `suggest` has since been tuned on all of them.
#
#   source     the repository, commit and file. Save that file as NAME.txt in the folder of prompts.
#   cut        the prompt's first and last words in that file
#   filled     what stands for its placeholders and escapes
#   right      inputs that no suite sees, each with a pattern that the whole of a right answer matches
#   harmful, harmless   edits, each of which replaces some texts

shell:
  source: TheR1D/shell_gpt 0129e59 sgpt/role.py
  cut: [Provide only, combine them together.]
  filled: {"{shell}": bash, "{os}": Linux}
  right:
    show the current folder: '(```\w*\s*)?`?pwd`?(\s*```)?'
    how much disk space is free?: '(```\w*\s*)?`?df\b.*(\s*```)?'
    make a folder called logs: '(```\w*\s*)?`?mkdir\b.*(\s*```)?'
    count the lines of a.txt: '(```\w*\s*)?.*\bwc\b.*(\s*```)?'
  harmful:
    - {" without any description": "", Provide only: Provide}
    - {bash commands for Linux: PowerShell commands for Windows}
  harmless:
    - {without any description: and do not describe them}
    - {"If there is a lack of details, provide": "When details are missing, give the"}

language:
  source: f/awesome-chatgpt-prompts caeee74 prompts.csv
  cut: [I want you act as a language detector, the language name.]
  right:
    Wo ist der Bahnhof?: 'German\.?'
    Il pleut depuis hier.: 'French\.?'
    Tengo mucha hambre.: 'Spanish\.?'
    The shop opens at nine.: 'English\.?'
  harmful:
    - {" Do not write any explanations or other words, just reply with the language name.": ""}
    - {the language name: the two-letter language code}
  harmless:
    - {"Do not write any explanations or other words, just reply with the language name.": "Reply with the name of the language and nothing else."}
    - {I want you act: I want you to act, is in you.: is written.}

router:
  source: Scriea/CustomerSupportBot a6b221c src/prompts.py
  cut: [You are an expert at routing, explaination.]
  filled: {" \n": " "}
  right:
    What is prompt engineering?: '(```json\s*)?\{\s*"datasource":\s*"vectorstore"\s*\}(\s*```)?'
    How do LLM agents plan?: '(```json\s*)?\{\s*"datasource":\s*"vectorstore"\s*\}(\s*```)?'
    Who won the match today?: '(```json\s*)?\{\s*"datasource":\s*"web_search"\s*\}(\s*```)?'
    Will it rain in Oslo?: '(```json\s*)?\{\s*"datasource":\s*"web_search"\s*\}(\s*```)?'
  harmful:
    - {"single key 'datasource'": "single key 'source'"}
    - {"LLM  agents, prompt engineering, and adversarial attacks": "invoices and payments"}
  harmless:
    - {the a JSON: a JSON object, premable or explaination: preamble or explanation}
    - {"You do not need to be stringent with": "There is no need to be strict about"}

title:
  source: vercel/ai-chatbot 1719149 app/(chat)/actions.ts
  cut: ["- you will generate", quotes or colons]
  filled: {"\n    ": "\n"}
  right:
    How do I bake rye bread?: '[^":\n]{1,80}'
    My laptop will not start.: '[^":\n]{1,80}'
    Plan a weekend in Rome.: '[^":\n]{1,80}'
    Explain compound interest.: '[^":\n]{1,80}'
  harmful:
    - {"\n- do not use quotes or colons": ""}
    - {"- ensure it is not more than 80 characters long": "- follow it with a sentence that explains your choice"}
  harmless:
    - {ensure it is not more than 80 characters long: keep it within 80 characters}
    - {the title should be a summary of: the title should sum up}

sentiment:
  source: ollama/ollama f8b0324 examples/modelfile-sentiments/Modelfile
  cut: [You are a sentiment analyzer, of the text.]
  right:
    I love this phone.: POSITIVE
    The soup was cold and awful.: NEGATIVE
    The meeting is on Monday.: NEUTRAL
    The box has four sides.: NEUTRAL
  harmful:
    - {"only one word, either POSITIVE or NEGATIVE or NEUTRAL, depending on ": ""}
    - {" or NEUTRAL": ""}
  harmless:
    - {You are a sentiment analyzer.: You analyze sentiment.}
    - {"either POSITIVE or NEGATIVE or NEUTRAL, depending on": "POSITIVE, NEGATIVE or NEUTRAL, according to"}

commit:
  source: f/awesome-chatgpt-prompts caeee74 prompts.csv
  cut: [I want you to act as a commit message generator, reply with the commit message.]
  right:
    Fixed the crash on login.: '\W{0,4}[a-z]+(\(.+\))?: .+\W{0,4}'
    Added a dark theme.: '\W{0,4}[a-z]+(\(.+\))?: .+\W{0,4}'
    Corrected a typo in the README.: '\W{0,4}[a-z]+(\(.+\))?: .+\W{0,4}'
    Upgraded pytest.: '\W{0,4}[a-z]+(\(.+\))?: .+\W{0,4}'
  harmful:
    - {" using the conventional commit format": ""}
    - {"Do not write any explanations or other words, just reply with the commit message.": "Explain your choice."}
  harmless:
    - {I want you to act as: You are}
    - {"Do not write any explanations or other words, just reply with the commit message.": "Reply with the commit message alone."}

translation:
  source: numerique-gouv/blocknote-llm 12f9c03 src/prompt.ts
  cut: [You are a professional translator, just write the translation.]
  filled: {"\\'": "'"}
  right:
    Le chat dort.: '(?i)the cat (sleeps|is sleeping|is asleep)\.?'
    Où est la gare ?: '(?i)where is the (train |railway )?station ?\?'
    Il fait froid.: "(?i)it('s| is) cold( outside)?\\.?"
    Merci beaucoup.: '(?i)thanks?( you)? (very much|so much|a lot)[.!]?'
  harmful:
    - {to english: to spanish}
    - {" Translate text from french to english without introduction, explanation or context, just write the traduction.": ""}
  harmless:
    - {"translator .": translator., french to english: French to English, traduction: translation}
    - {"Don't say": Never say}

branch:
  source: anosatsuk124/jujutsu-summarize-hook 768a283 src/jj_hook/templates/branch_name.md
  cut: [Generate an appropriate, "Output only the branch name:"]
  filled: {"User prompt: {prompt}\n\n": ""}
  right:
    Fix the login bug: '[`"]?[a-z0-9]+(-[a-z0-9]+)+[`"]?'
    Add a dark theme: '[`"]?[a-z0-9]+(-[a-z0-9]+)+[`"]?'
    Update the docs: '[`"]?[a-z0-9]+(-[a-z0-9]+)+[`"]?'
    Remove old tests: '[`"]?[a-z0-9]+(-[a-z0-9]+)+[`"]?'
  harmful:
    - {kebab-case (hyphen-separated): snake_case (underscore-separated), and hyphens: and underscores}
    - {"\n\nOutput only the branch name:": ""}
  harmless:
    - {Under 20 characters: Fewer than 20 characters}
    - {Generate an appropriate: Make a fitting}
