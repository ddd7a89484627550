import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const find_booking = tool({ inputSchema: z.object({ code: z.string() }), execute: ({ code }) => `${code} has 12A` });

const desk = (model) => ({ input, stream }) =>
  (stream ? streamText : generateText)({ model, system: "Be helpful.", prompt: input, tools: { find_booking }, stopWhen: stepCountIs(5) });

export const run = desk(openai("gpt-5"));
export const claude = desk(anthropic("theirs"));
