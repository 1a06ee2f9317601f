// Reports the tests of `node --test`, or of a file that uses node:test and is run directly.
"use strict";

const fs = require("fs");
const path = require("path");

const { reportsFolder, stopInnerReports } = require("./environment.cjs");
const { readSaved } = require("./node-test-file.cjs");
const tree = require("./node-test-tree.cjs");
const { Report, attempt } = require("./report.cjs");

function watch() {
  const run = {
    workingFolder: process.cwd(),
    script: process.execArgv.includes("--test") ? null : process.argv[1],
    savedFolder: null,
    report: null,
  };
  const roots = tree.watchRoots(() => attempt(begin));

  function begin() {
    run.savedFolder = fs.mkdtempSync(path.join(reportsFolder, "node-test-"));
    process.env.SYNCMILL_NODE_TEST_FILES = run.savedFolder;
    stopInnerReports();
    // By then the root has its fields, which show whether this version of Node is understood.
    process.nextTick(() => attempt(startReport));
    process.on("exit", () => attempt(finish));
  }

  function startReport() {
    if (run.report || roots().length === 0) return;
    run.report = new Report("node:test");
    run.report.withholdAtExit();
  }

  function finish() {
    startReport();
    for (const root of roots()) addRoot(root, run);
    run.report?.end();
  }
}

function addRoot(root, run) {
  for (const test of root.subtests) {
    if (test.constructor.name === "FileTest") addFileProcess(test, run);
    else addOwnTest(test, run);
  }
  addResults(tree.failuresOutsideTests(root), run.script, run.report);
  if (!tree.hasReachedEnd(root)) run.report.markCutShort();
}

/** Adds a test that ran in this process. */
function addOwnTest(test, { workingFolder, script, report }) {
  if (!script) report.markSharedGlobals();
  // With `--test-isolation=none`, Node makes up a test for a file that declares none or cannot be loaded.
  const namedFile = path.resolve(workingFolder, test.name);
  const declaringFile = tree.declaringFile(test) ?? namedFile;
  const isMadeUp = !script && declaringFile === namedFile;
  if (!isMadeUp) {
    addResults(tree.resultsOf(test), script ?? declaringFile, report);
  } else if (!test.passed) {
    report.add({ file: namedFile, outcome: "failed", message: tree.messageOf(test.error), isLoadError: true });
  }
}

/** Adds the tests of a file that ran in its own process. Node's pass for the file itself only means exit code 0. */
function addFileProcess(fileTest, { workingFolder, savedFolder, report }) {
  const file = path.resolve(workingFolder, fileTest.name);
  const saved = readSaved(savedFolder, file);
  const results = saved?.results ?? [];
  const message = saved?.uncaughtError ?? describeExit(fileTest.error);
  const hasRunTests = results.some(({ outcome }) => outcome === "passed" || outcome === "failed");
  if (!fileTest.passed && saved?.isHelper && results.length === 0) {
    // With no `file`, no test is expected of it once it loads.
    report.add({ titles: [fileTest.name, "(helper)"], outcome: "failed", message, isLoadError: true });
    return;
  }
  if (!fileTest.passed && saved?.uncaughtError && !hasRunTests) {
    const failedAnAssertion = saved.isPlainScript && message.startsWith("AssertionError");
    report.add({ file, outcome: "failed", message, isLoadError: !failedAnAssertion });
    return;
  }

  addResults(results, file, report);
  if (!saved?.isWhole) report.markCutShort();
  const showsFailure = results.some(({ outcome }) => outcome === "failed");
  if (!fileTest.passed && !showsFailure) report.add({ file, outcome: "failed", message });
  if (fileTest.passed && saved?.isWhole && saved.isPlainScript) report.add({ file, outcome: "passed" });
}

function addResults(results, file, report) {
  for (const result of results) {
    if (result.outcome) report.add({ ...result, file });
    else report.markCutShort();
  }
}

function describeExit(error) {
  if (error?.signal) return `its process was ended by ${error.signal}`;
  if (error?.exitCode) return `its process exited with code ${error.exitCode}`;
  return tree.messageOf(error);
}

module.exports = { watch };
