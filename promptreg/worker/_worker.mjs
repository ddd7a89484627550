// The worker for JavaScript: it loads the project's functions and calls them. protocol.py describes its messages.
// Its parts are the loader, the calls of a shared worker, the calls of an app, and the protocol.
import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync, readFileSync } from "node:fs";
import nodeModule, { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";
import vm from "node:vm";

const [mark, mode] = process.argv.splice(2); // an app may parse its arguments, so these are taken away
const isApp = mode === "app";

// The loader

const loaded = new Map();

function once(key, load) {
  if (!loaded.has(key)) loaded.set(key, load());
  return loaded.get(key);
}

// Returns the function that a `Code` describes.
function load(code) {
  return once(JSON.stringify(code), async () => (code.path ? exportedFunction(code) : compileInline(code)));
}

async function exportedFunction({ path, name, method, made_with }) {
  const module = await once(`file ${path}`, () => importFile(resolve(path)));
  if (isApp && !name && "run" in module) name = "run";
  let { owner, value } = findExport(module, name);
  const isClass = method && typeof value === "function" && value.prototype?.[method];
  if (isClass) value = new value(made_with);
  if (method && value?.[method]) {
    owner = value;
    value = owner[method];
  }
  if (typeof value === "function") return value.bind(owner);
  if (isApp) throw new Error(`${path} exports no function ${name || "default"}`);
  throw new Error(`it exports no function ${name || "as its default"}`);
}

// Returns the value of a dotted name and the object that has it. Without a name, the value is the default export.
function findExport(module, name) {
  const defaultExport = module.default?.default ?? module.default; // code compiled to CommonJS has two layers
  if (!name) return { value: defaultExport };
  const keys = name.split(".");
  let value = [module, defaultExport, module.default].find((exports) => exports?.[keys[0]] !== undefined);
  let owner;
  for (const key of keys) {
    owner = value;
    value = owner?.[key];
  }
  return { owner, value };
}

async function importFile(file) {
  const isTypeScript = file.endsWith("ts");
  if (isTypeScript) await once("typescript", () => allowTypeScript(file));
  try {
    return await import(pathToFileURL(file));
  } catch (error) {
    if (isTypeScript && error?.code === "ERR_UNKNOWN_FILE_EXTENSION" && !process.features.typescript) {
      throw new Error(`Node.js ${process.versions.node} cannot run TypeScript. Install tsx, or Node.js 22.18 or later.`);
    }
    if (/is not defined in ES module scope/.test(error?.message)) return importAsCommonJs(file);
    throw error;
  }
}

// Runs a CommonJS file that lies in a package of ES modules, as promptfoo does.
function importAsCommonJs(file) {
  const module = { exports: {} };
  const parameters = ["module", "exports", "require", "__filename", "__dirname"];
  const body = vm.compileFunction(readFileSync(file, "utf8"), parameters, { filename: file });
  body(module, module.exports, createRequire(file), file, dirname(file));
  return { default: module.exports };
}

// Uses the project's tsx if it has one. Without it a newer Node strips the types, but needs help with imports.
async function allowTypeScript(file) {
  const require = createRequire(file);
  const hasTsx = require.resolve.paths("tsx").some((folder) => existsSync(resolve(folder, "tsx")));
  if (hasTsx) await import(pathToFileURL(require.resolve("tsx")));
  else nodeModule.registerHooks?.({ resolve: resolveAsTypeScript });
}

// Finds the file of a relative import in TypeScript, which may leave out the suffix, or write x.js for x.ts.
function resolveAsTypeScript(name, context, resolveNext) {
  const isFromTypeScript = /\.[cm]?ts$/.test(context.parentURL ?? "");
  if (!isFromTypeScript || !name.startsWith(".")) return resolveNext(name, context);
  const candidates = [`${name}.ts`, `${name}.js`, `${name}/index.ts`, name.replace(/js$/, "ts")];
  const found = candidates.find((path) => existsSync(fileURLToPath(new URL(path, context.parentURL))));
  return resolveNext(found ?? name, context);
}

// Code that is written in a case can use `require`, and `process.mainModule.require` as in promptfoo.
const inlineRequire = createRequire(resolve("inline.js"));
const inlineProcess = new Proxy(process, {
  get: (real, key) => (key === "mainModule" ? { require: inlineRequire } : real[key]),
});

// Makes a function of code that is written in a case. If that code gives a function, it is called in turn.
function compileInline({ source, parameters }) {
  let syntaxError;
  for (const body of possibleBodies(source)) {
    try {
      const run = new Function(...parameters, "process", "require", body);
      return (...args) => {
        const result = run(...args, inlineProcess, inlineRequire);
        return typeof result === "function" ? result(...args) : result;
      };
    } catch (error) {
      syntaxError = error;
    }
  }
  throw syntaxError;
}

// Returns the ways to read the code: as an expression, as one line of statements and an expression, or as a body.
function possibleBodies(source) {
  const text = source.trim().replace(/;+$/, "");
  const bodies = [`return (${text}\n)`];
  if (!text.includes("\n")) {
    const statementEnds = [...text.matchAll(/;/g)].map((match) => match.index + 1);
    for (const end of statementEnds.reverse()) bodies.push(`${text.slice(0, end)} return (${text.slice(end)}\n)`);
  }
  return [...bodies, text];
}

// The calls of a shared worker

const TOO_SLOW = Symbol("too slow");
const timedContext = vm.createContext({});
const timedScript = new vm.Script("run()");

// Returns the function's result, or TOO_SLOW. Only `vm` can interrupt a loop, and a timer ends the wait for a promise.
async function callShared(run, args, seconds) {
  if (!seconds) return run(...args);
  const timeout = Math.ceil(seconds * 1000);
  let timer;
  try {
    timedContext.run = () => run(...args);
    const result = timedScript.runInContext(timedContext, { timeout });
    const late = new Promise((settle) => {
      timer = setTimeout(settle, timeout, TOO_SLOW);
    });
    return await Promise.race([result, late]);
  } catch (error) {
    if (error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return TOO_SLOW;
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

// The calls of an app

const TEXT_KEYS = ["finalOutput", "output_text", "text", "output"]; // of the common SDKs' results
const currentSample = new AsyncLocalStorage();

// Makes each call to the recorder say which sample began it, so that a late one is not taken for the next sample's.
function labelModelCalls() {
  const realFetch = globalThis.fetch;
  globalThis.fetch = (input, options = {}) => {
    const sample = currentSample.getStore();
    const goesToRecorder = String(input?.url ?? input).startsWith(process.env.ANTHROPIC_BASE_URL);
    if (!sample || !goesToRecorder) return realFetch(input, options);
    const headers = new Headers(options.headers ?? input?.headers);
    headers.set("x-promptreg-sample", sample);
    return realFetch(input, { ...options, headers });
  };
}

// Returns an app's answer to one turn. A lone `input` is passed as itself, and other variables as an object.
function callApp(run, { vars, history, messages, session, sample }) {
  const hasOnlyInput = Object.keys(vars).join() === "input";
  const first = hasOnlyInput ? vars.input : vars;
  return currentSample.run(sample, () => answerText(run(first, { history, messages, session })));
}

// Returns the text in an app's result, or else the result as JSON.
async function answerText(promised) {
  const result = await promised;
  if (result === null || result === undefined) return "";
  if (typeof result !== "object") return String(result);
  for (const key of TEXT_KEYS) {
    if (key in result && typeof result[key] !== "function") return answerText(result[key]);
  }
  if (!result[Symbol.asyncIterator]) return JSON.stringify(result);
  let whole = "";
  for await (const piece of result) whole += await answerText(piece);
  return whole;
}

// The protocol

async function answer({ id, code, args, seconds }) {
  let isLoaded = false;
  try {
    const run = await load(code);
    isLoaded = true;
    if (args === null) return JSON.stringify({ id });
    const result = await (isApp ? callApp(run, args[0]) : callShared(run, args, seconds));
    return JSON.stringify(result === TOO_SLOW ? { id, failure: "slow" } : { id, result });
  } catch (error) {
    if (isApp && !isLoaded) throw error; // an app that does not load ends as it would by itself
    if (isApp) console.error(error);
    return JSON.stringify({ id, ...describeFailure(error, code.path, isLoaded) });
  }
}

// Returns the fields of a `WorkerReply` for an error.
function describeFailure(error, path, isLoaded) {
  const isBug = !isLoaded || error?.name === "ReferenceError" || /MODULE_NOT_FOUND/.test(error?.code);
  let failure = isBug ? "bug" : "failed";
  if (path && !isLoaded) failure = "broken";
  const firstLine = String(error).split("\n")[0];
  return { failure, error: isApp ? String(error) : firstLine, place: path, blames_arguments: !isBug };
}

const writeReply = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr); // the project's code prints to standard error
if (isApp) labelModelCalls();
else process.on("unhandledRejection", console.error); // one function's stray promise must not end the others' calls

const requests = createInterface({ input: process.stdin });
requests.on("line", async (line) => writeReply(`\n${mark}${await answer(JSON.parse(line))}\n`));
requests.on("close", () => process.exit());
