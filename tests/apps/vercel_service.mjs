import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { convertToModelMessages, streamText } from "ai";

const RULES = "Be helpful.";

createServer(async (request, response) => {
  const messages = await convertToModelMessages((await json(request)).messages);
  const result = streamText({ model: openai.chat("m"), system: RULES, messages });
  if (request.url === "/text") result.pipeTextStreamToResponse(response);
  else result.pipeUIMessageStreamToResponse(response);
}).listen(process.env.PORT, "localhost");
