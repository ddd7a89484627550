import OpenAI from "openai";

const client = new OpenAI();
const parameters = { type: "object", properties: { code: { type: "string" } }, required: ["code"] };
const tools = [{ type: "function", function: { name: "find_booking", parameters } }];

export async function run({ input, stream }) {
  const messages = [{ role: "system", content: "Be helpful." }, { role: "user", content: input }];
  for (;;) {
    const body = { model: "theirs", messages, tools };
    const reply = await (stream ? client.chat.completions.stream(body).finalChatCompletion() : client.chat.completions.create(body));
    const { message } = reply.choices[0];
    const call = message.tool_calls?.[0];
    if (!call) return message.content;
    messages.push(message, { role: "tool", tool_call_id: call.id, content: `${JSON.parse(call.function.arguments).code} has 12A` });
  }
}
