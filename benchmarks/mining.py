"""How many topics `promptreg mine` covers, beside a random sample, and its memory: python benchmarks/mining.py

The log is synthetic: 40 model-written requests, each reworded in many ways, at frequencies that fall steeply. With
one wording, a topic's lines share their words, which flatters `--likeness words`; the second wording shares few.
"""

import itertools
import json
import random
import statistics

import yaml
from harness import PROMPTREG, repository, timed
from tabulate import tabulate

TOPICS = """\
where is my parcel|I want a refund|cancel my order|I forgot my password|the item arrived broken|send me an invoice
change my delivery address|my card was charged twice|the discount code does not work|do you ship to Norway
which size should I take|close my account and erase my data|stop sending me newsletters|the app crashes on start
when is the blue sofa back in stock|can you wrap it as a gift|what are your opening hours|I want to speak to a manager
how long is the warranty|the assembly manual is missing|does the cake contain nuts|I would like to apply for a job
how do I spend my loyalty points|can I pay in instalments|the courier was rude|is the packaging recyclable
we need a quote for 500 chairs|somebody broke into my account|the battery got hot and smoked|how do I wash the jacket
do you match a competitor's price|why must I pay customs duty|is the shop wheelchair accessible|book a repair visit
I am a journalist asking for an interview|my review was deleted|what is the balance of my gift card
我想暂停我的订阅|¿puedo recoger el pedido en la tienda?|nehmen Sie meinen alten Kühlschrank mit""".replace(
    "\n", "|"
).split("|")
OTHER_WORDS = """\
the package has not turned up|give me my money back|please call off the purchase|I cannot remember my login
it was smashed in the box|I need a bill for my accountant|send it to my new flat instead|you took the payment two times
my voucher is rejected at checkout|can you deliver to Oslo|would a medium or a large fit me|delete my profile for good
take me off your mailing list|your software closes as soon as I open it|will the navy couch be available again
is present packaging offered|when does the store close|get me your supervisor|for how many years is it guaranteed
there were no instructions for building it|is the dessert safe with a peanut allergy|are you hiring
can I redeem my member rewards|may I spread the cost over months|your driver insulted me|can the box go in the green bin
what would a bulk purchase of seats cost|my login was hacked|the power pack overheated and nearly caught fire
can the coat go in the laundry|another shop sells it cheaper|I was billed import tax|do you have a ramp at the entrance
send a technician to fix it|our newspaper would like a statement|why did you remove my rating
how much credit is left on my certificate|请先停一下会员服务|quiero pasar a buscarlo yo mismo
entsorgen Sie das Altgerät""".replace("\n", "|").split("|")
OPENINGS = ["", "Hello, ", "Hi there, ", "Good morning, ", "Quick question: ", "Sorry to bother you, ", "Hey, "]
CLOSINGS = ["", ". Thanks", ". Please help", ". It is urgent", ". Best wishes", ", if you don't mind", ". Any news"]
CONFIG = "models: {default: {provider: openai, model: unused}}"
CASES = 50


def measure(lines: int, wordings: int, likeness: str) -> list[object]:
    rng = random.Random(lines)
    weights = list(itertools.accumulate(rank**-2 for rank in range(1, len(TOPICS) + 1)))
    topics = rng.choices(range(len(TOPICS)), cum_weights=weights, k=lines)
    with repository({"promptreg.yaml": CONFIG, "prompts/help.md": "Help the customer."}) as folder:
        with open(folder / "log.jsonl", "w") as log:
            for line, topic in enumerate(topics):
                words = (TOPICS, OTHER_WORDS)[line % wordings][topic]
                text = f"{rng.choice(OPENINGS)}{words}{rng.choice(CLOSINGS)} (ticket {rng.randrange(10**6)})"
                print(json.dumps({"input": text}), file=log)
        run = timed(
            [*PROMPTREG, "mine", "log.jsonl", "--prompt", "help", "--count", CASES, "--likeness", likeness], folder
        )
        cases = yaml.safe_load((folder / "cases/help/mined.yaml").read_text())["cases"]
    mined = sum(
        any(words in case["input"] for case in cases for words in topic)
        for topic in zip(TOPICS, OTHER_WORDS, strict=True)
    )
    by_chance = statistics.fmean(len(set(rng.sample(topics, len(cases)))) for _ in range(1000))
    return [
        f"{lines:,}",
        wordings,
        likeness,
        len(set(topics)),
        mined,
        f"{by_chance:.1f}",
        f"{run.seconds:.0f} s",
        f"{run.megabytes:.0f} MB",
    ]


if __name__ == "__main__":
    header = ["log lines", "wordings", "likeness", "topics in the log", "mined", "random sample", "time", "peak memory"]
    logs = ((10_000, 1), (10_000, 2), (1_000_000, 2))
    print(tabulate([measure(*log, likeness) for log in logs for likeness in ("meaning", "words")], header, "github"))
