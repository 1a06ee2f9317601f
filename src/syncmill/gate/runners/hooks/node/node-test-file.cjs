// Saves the results of one test file, which `node --test` runs in a process of its own, for node-test.cjs.
"use strict";

const { createHash } = require("crypto");
const { readFileSync, writeFileSync } = require("fs");
const path = require("path");

const { isWanted, restoreNodeOptions } = require("./environment.cjs");
const { attempt, describeError } = require("./report.cjs");
const { failuresOutsideTests, hasReachedEnd, resultsOf, watchRoots } = require("./node-test-tree.cjs");

const COMMENT = /^\s*(\/\/.*|\/\*[^]*?\*\/)/gm;
const EXPORT = /^\s*(export\s|module\.exports\b|exports\.)/m;

function watch() {
  const file = path.resolve(process.argv[1]);
  const target = savedPath(process.env.SYNCMILL_NODE_TEST_FILES, file);
  delete process.env.SYNCMILL_NODE_TEST_FILES;
  restoreNodeOptions();
  // Fewer files could miss a coverage threshold.
  if (!isWanted(file) && !process.env.NODE_V8_COVERAGE) {
    writeFileSync(target, JSON.stringify({ results: [], isWhole: true }));
    process.exit(0);
  }

  const roots = watchRoots();
  const code = attempt(() => readFileSync(file, "utf8").replace(COMMENT, "").trim()) ?? "";
  const usesRunner = code.includes("node:test");
  const isHelper = !usesRunner && EXPORT.test(code);
  const isScript = !usesRunner && !isHelper && code !== "";
  let ranOutOfWork = false;
  let uncaughtError;
  function save() {
    const results = roots().flatMap((root) => [
      ...root.subtests.flatMap((test) => resultsOf(test)),
      ...failuresOutsideTests(root),
    ]);
    const isWhole = ranOutOfWork || roots().some(hasReachedEnd);
    const isPlainScript = roots().length === 0 && isScript;
    writeFileSync(target, JSON.stringify({ results, isWhole, isPlainScript, isHelper, uncaughtError }));
  }
  // `process.exit()` skips this event.
  process.once("beforeExit", () => (ranOutOfWork = true));
  process.on("exit", () => attempt(save));
  // There is no `exit` event if node:test throws the error again.
  process.once("uncaughtExceptionMonitor", (error) => {
    uncaughtError = attempt(() => describeError(error));
    attempt(save);
  });
}

/** Returns what a file's process saved, or null if it was killed first. */
function readSaved(folder, file) {
  return attempt(() => JSON.parse(readFileSync(savedPath(folder, file), "utf8"))) ?? null;
}

function savedPath(folder, file) {
  return path.join(folder, `${createHash("sha256").update(file).digest("hex")}.json`);
}

module.exports = { watch, readSaved };
