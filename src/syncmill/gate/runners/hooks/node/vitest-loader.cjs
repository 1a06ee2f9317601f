// Makes Vitest hand its main class to vitest.cjs. Not every version exports the class.
"use strict";

const RECEIVER = "syncmill.vitest";
const VITEST_FILE = /\/vitest\/dist\/.*\.js$/;
const CLASS_DECLARATION = /^(class Vitest|(var|let|const) Vitest = class) \{/m;

/** Returns a loaded module with the hand-over appended, or null if it does not declare the class. */
function withHandOver(url, loaded) {
  if (!VITEST_FILE.test(url) || !loaded.source) return null;
  const source = Buffer.from(loaded.source).toString();
  if (!CLASS_DECLARATION.test(source)) return null;
  return { ...loaded, source: `${source}\n;globalThis[Symbol.for("${RECEIVER}")]?.(Vitest);\n` };
}

/** The hook for `module.register`, which runs it in a thread of its own. */
async function load(url, context, nextLoad) {
  const loaded = await nextLoad(url, context);
  return withHandOver(url, loaded) ?? loaded;
}

module.exports = { RECEIVER, withHandOver, load };
