from contextlib import asynccontextmanager
from uuid import UUID

from fastapi import BackgroundTasks, FastAPI
from openai import AsyncOpenAI
from pydantic import BaseModel

RULES = "Be helpful."
client = AsyncOpenAI()
threads = {}


class Question(BaseModel):
    message: str
    thread: UUID


async def ask(system, *messages):
    reply = await client.chat.completions.create(model="m", messages=[{"role": "system", "content": system}, *messages])
    return reply.choices[0].message.content


@asynccontextmanager
async def warm_up(app):
    await ask("Wake up.", {"role": "user", "content": "nobody"})
    yield


app = FastAPI(lifespan=warm_up)


@app.get("/health")
def health():
    return {}


@app.post("/chat")
async def chat(question: Question, background: BackgroundTasks):
    if question.message == "crash":
        raise LookupError("no such order")
    said = threads.setdefault(question.thread, [])
    said.append({"role": "user", "content": question.message})
    background.add_task(ask, "Give it a title.", said[-1])
    said.append({"role": "assistant", "content": await ask(RULES, *said)})
    return {"answer": {"text": said[-1]["content"]}}
