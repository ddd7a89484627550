// The start-up module of a Node that is observed. It writes down the files which the process opens, in the form that
// observation.py reads.
const fs = require("node:fs");
const nodeModule = require("node:module");
const { resolve } = require("node:path");
const { fileURLToPath } = require("node:url");

const log = process.env.PROMPTREG_OBSERVED;
const noted = new Set([`written ${log}`]);
// A workspace's module is loaded by its real path, so a module under node_modules is never the project's.
const INSTALLED_MODULE = /node_modules.*\.([cm]?js|map)$/;

function note(how, given) {
  try {
    const isUrl = given instanceof URL || String(given).startsWith("file://");
    const path = resolve(isUrl ? fileURLToPath(given) : Buffer.isBuffer(given) ? String(given) : given);
    const entry = `${how} ${path}`;
    if (noted.has(entry) || INSTALLED_MODULE.test(path)) return;
    noted.add(entry);
    fs.appendFileSync(log, `${entry}\0`); // at once, since the process may be killed
  } catch {
    // a descriptor is no path
  }
}

function noteOpening(path, flags) {
  const { O_WRONLY, O_RDWR } = fs.constants;
  const letters = typeof flags === "string" ? flags : "r";
  const isNumber = typeof flags === "number";
  if (isNumber ? !(flags & O_WRONLY) : /[r+]/.test(letters)) note("read", path);
  if (isNumber ? flags & (O_WRONLY | O_RDWR) : /[wa+]/.test(letters)) note("written", path);
}

// What to note for the arguments of each function of `fs`. Streams call `open`, and Node's loaders `readFile`.
const NOTES = {
  open: noteOpening,
  readFile: (path) => note("read", path),
  readdir: (path) => note("listed", path),
  opendir: (path) => note("listed", path),
  writeFile: (path) => note("written", path),
  appendFile: (path) => note("written", path),
  rename: (_, path) => note("written", path),
};

function observe(owner, name, noteCall) {
  owner[name] = new Proxy(owner[name], {
    apply(real, self, args) {
      noteCall(...args);
      return Reflect.apply(real, self, args);
    },
  });
}

if (log) {
  for (const [name, noteCall] of Object.entries(NOTES)) {
    observe(fs, name, noteCall);
    observe(fs, `${name}Sync`, noteCall);
    observe(fs.promises, name, noteCall);
  }
  nodeModule.syncBuiltinESMExports();
}
