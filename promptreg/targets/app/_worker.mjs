// Calls an app's function, one sample at a time, in the user's own Node.
import { AsyncLocalStorage } from "node:async_hooks";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [path, name, mark] = process.argv.splice(2);

// Each call says which sample began it, so that a late one is not taken for the next sample's.
const sample = new AsyncLocalStorage();
const send = globalThis.fetch;
globalThis.fetch = (input, options = {}) => {
  const isOurs = String(input?.url ?? input).startsWith(process.env.ANTHROPIC_BASE_URL);
  if (!isOurs || !sample.getStore()) return send(input, options);
  const headers = new Headers(options.headers ?? input?.headers);
  headers.set("x-promptreg-sample", sample.getStore());
  return send(input, { ...options, headers });
};

async function text(given) {
  const result = await given;
  if (result == null || typeof result === "string") return result ?? "";
  if (typeof result !== "object") return String(result);
  for (const key of ["finalOutput", "output_text", "text", "output"]) {
    if (key in result && typeof result[key] !== "function") return text(result[key]);
  }
  if (!result[Symbol.asyncIterator]) return JSON.stringify(result);
  let whole = "";
  for await (const piece of result) whole += await text(piece);
  return whole;
}

const module = await import(pathToFileURL(resolve(path)));
const steps = (name || ("run" in module ? "run" : "default")).split(".");
const owner = steps.slice(0, -1).reduce((value, step) => value?.[step], steps[0] in module ? module : module.default);
const run = owner?.[steps.at(-1)];
if (typeof run !== "function") throw new Error(`${path} exports no function ${steps.join(".")}`);

for await (const line of createInterface({ input: process.stdin })) {
  const asked = JSON.parse(line);
  const reply = { output: "" };
  try {
    if (asked.vars) {
      const { vars, history, messages, session } = asked;
      const first = Object.keys(vars).join() === "input" ? vars.input : vars;
      reply.output = await sample.run(asked.sample, () => text(run.call(owner, first, { history, messages, session })));
    }
  } catch (error) {
    console.error(error);
    reply.error = String(error);
  }
  process.stdout.write(`\n${mark}${JSON.stringify(reply)}\n`);
}
process.exit();
