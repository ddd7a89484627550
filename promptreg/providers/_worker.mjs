// The process behind `Worker` for JavaScript: JSON lines in and out.
import { existsSync } from "node:fs";
import nodeModule, { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";
import vm from "node:vm";

const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr); // what the code prints must not mix with the replies
process.on("unhandledRejection", console.error);

const require = createRequire(resolve("inline.js"));
const withRequire = new Proxy(process, { get: (real, key) => (key === "mainModule" ? { require } : real[key]) });
const SLOW = Symbol("slow");

const made = new Map();
function once(key, make) {
  if (!made.has(key)) made.set(key, make());
  return made.get(key);
}

// By the project's tsx if it has that. Node strips types by itself, but finds no import that leaves out its suffix.
async function allowTypeScript(file) {
  const near = createRequire(file);
  if (near.resolve.paths("tsx").some((folder) => existsSync(resolve(folder, "tsx")))) {
    return import(pathToFileURL(near.resolve("tsx")));
  }
  if (!process.features.typescript || !nodeModule.registerHooks) {
    throw new Error(`Node.js ${process.versions.node} cannot run TypeScript. Install tsx, or Node.js 22.18 or later.`);
  }
  nodeModule.registerHooks({
    resolve(name, context, next) {
      const isNear = name.startsWith(".") && /\.[cm]?ts$/.test(context.parentURL ?? "");
      const meant = isNear ? [`${name}.ts`, `${name}.js`, `${name}/index.ts`, name.replace(/js$/, "ts")] : [];
      return next(meant.find((path) => existsSync(fileURLToPath(new URL(path, context.parentURL)))) ?? name, context);
    },
  });
}

async function load(path) {
  const file = resolve(path);
  if (file.endsWith("ts")) await once("typescript", () => allowTypeScript(file));
  try {
    return await import(pathToFileURL(file));
  } catch (error) {
    if (!/is not defined in ES module scope/.test(error.message)) throw error;
    // CommonJS in a package of ES modules, which promptfoo runs too.
    const module = { exports: {} };
    const names = ["module", "exports", "require", "__filename", "__dirname"];
    const body = vm.compileFunction(require("node:fs").readFileSync(file, "utf8"), names, { filename: file });
    body(module, module.exports, createRequire(file), file, dirname(file));
    return { default: module.exports };
  }
}

async function exported({ path, name, method, made_with }) {
  const module = await once(`file ${path}`, () => load(path));
  const main = module.default?.default ?? module.default;
  const steps = name ? name.split(".") : [];
  let owner;
  let value = steps[0] in module ? module : main;
  for (const step of steps) [owner, value] = [value, value?.[step]];
  if (method && typeof value === "function" && value.prototype?.[method]) value = new value(made_with);
  if (method && value?.[method]) [owner, value] = [value, value[method]];
  if (typeof value !== "function") throw new Error(`it exports no function ${name || "as its default"}`);
  return value.bind(owner);
}

// One line is an expression, which may follow declarations. Several lines are a function's body.
function inline({ source, parameters }) {
  const text = source.trim().replace(/;+$/, "");
  const ends = [...text.matchAll(/;/g)].map((match) => match.index + 1).reverse();
  const afterStatements = text.includes("\n") ? [] : ends.map((end) => `${text.slice(0, end)} return (${text.slice(end)}\n)`);
  let problem;
  for (const body of [`return (${text}\n)`, ...afterStatements, text]) {
    try {
      const run = new Function(...parameters, "process", "require", body);
      return (...args) => {
        const result = run(...args, withRequire, require);
        return typeof result === "function" ? result(...args) : result;
      };
    } catch (error) {
      problem = error;
    }
  }
  throw problem;
}

const stage = vm.createContext({});
const turn = new vm.Script("run()");

async function limited(run, seconds) {
  stage.run = run;
  const timeout = Math.ceil(seconds * 1000) || undefined;
  const result = turn.runInContext(stage, { timeout });
  let timer;
  const late = new Promise((done) => timeout && (timer = setTimeout(done, timeout, SLOW)));
  return Promise.race([result, late]).finally(() => clearTimeout(timer));
}

async function serve({ id, args, seconds, ...code }) {
  let run;
  try {
    run = await once(JSON.stringify(code), async () => (code.path ? exported(code) : inline(code)));
    const result = await limited(() => run(...args), seconds);
    return JSON.stringify(result === SLOW ? { id, kind: "slow" } : { id, result });
  } catch (error) {
    if (error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return JSON.stringify({ id, kind: "slow" });
    const isBug = !run || error?.name === "ReferenceError" || /MODULE_NOT_FOUND/.test(error?.code);
    const kind = !run && code.path ? "broken" : isBug ? "bug" : "failed";
    const said = String(error).split("\n")[0];
    return JSON.stringify({ id, kind, raised: !isBug, error: code.path ? `${code.path}: ${said}` : said });
  }
}

const calls = createInterface({ input: process.stdin });
calls.on("line", (line) => serve(JSON.parse(line)).then((reply) => write(`\n${reply}\n`)));
calls.on("close", () => process.exit());
