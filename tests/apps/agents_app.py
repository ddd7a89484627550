from agents import Agent, Runner, function_tool


@function_tool
def find_booking(code: str) -> str:
    return f"{code} has 12A"


agent = Agent(name="Desk", instructions="Be helpful.", tools=[find_booking])


async def run(input, stream):
    if not stream:
        return await Runner.run(agent, input)
    result = Runner.run_streamed(agent, input)
    async for _ in result.stream_events():
        pass
    return result
