export async function run(input) {
  const messages = [{ role: "system", content: "Be helpful." }, { role: "user", content: input }];
  const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "asked-for", messages, temperature: 0.7 }),
  });
  return (await reply.json()).choices[0].message.content;
}
