from textwrap import dedent

TONE = "Be brief."
RULES = f"Be helpful. {TONE}\n" + "You work for {shop}."


class Support:
    RULES = dedent("""
        Be helpful.
        Promise nothing.
    """).strip()
    QUESTION = "{input}"
