export function build({ vars }) {
  const prompt = [{ role: "system", content: "Be helpful." }, { role: "user", content: vars.input }];
  return { prompt, config: { top_p: 0.9 } };
}
