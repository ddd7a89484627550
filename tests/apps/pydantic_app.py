from pydantic_ai import Agent

agent = Agent("openai:gpt-5", instructions="Be helpful.")


@agent.tool_plain
def find_booking(code: str) -> str:
    return f"{code} has 12A"


async def streamed(input):
    async with agent.run_stream(input) as result:
        return await result.get_output()


def run(input, stream):
    return streamed(input) if stream else agent.run_sync(input)
