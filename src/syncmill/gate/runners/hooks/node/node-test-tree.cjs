// Finds and reads the tests that node:test holds in this process.
// A reporter cannot be added once Node has started, and `--test-reporter` would replace the default one.
"use strict";

const { createHook } = require("async_hooks");
const { fileURLToPath } = require("url");

const { UNHANDLED_ERROR, describeError } = require("./report.cjs");

/** Returns a function that gives the root of each tree of tests so far. `onFirst` is called as the first is made. */
function watchRoots(onFirst = () => {}) {
  const tests = [];
  // Each test is an async resource. Its fields are not set yet when it is announced.
  const init = (id, type, triggerId, resource) => {
    if (type === "Test" && tests.push(resource) === 1) onFirst();
  };
  createHook({ init }).enable();
  // With `--test-isolation=none`, the root can be made before this file is loaded.
  return () => [...new Set(tests.map((test) => test.root ?? test))].filter(isRoot);
}

/** Also tells a Node whose tests have other fields than those that are read here. */
function isRoot(test) {
  const hasKnownFields = ["subtests", "passed", "skipped", "isTodo", "error", "endTime"].every((name) => name in test);
  return test.name === "<root>" && hasKnownFields;
}

function hasFinished(test) {
  return test.endTime !== null;
}

/** Returns the results of a test and all within it. A test that never finished has the outcome null. */
function resultsOf(test, outerTitles = []) {
  const titles = [...outerTitles, test.name];
  const results = test.subtests.flatMap((subtest) => resultsOf(subtest, titles));
  const outcome = outcomeOf(test);
  const isSuite = test.constructor.name === "Suite";
  const isLeaf = results.length === 0 && (!isSuite || outcome === "skipped");
  const hasOwnFailure = outcome === "failed" && test.error?.failureType !== "subtestsFailed";
  if (isLeaf || hasOwnFailure || outcome === null) results.push({ titles, outcome, message: messageOf(test.error) });
  return results;
}

function outcomeOf(test) {
  if (test.skipped || test.isTodo || test.filtered) return "skipped";
  if (!hasFinished(test)) return null;
  if (!test.passed) return "failed";
  return test.expectFailure ? "skipped" : "passed";
}

function messageOf(error) {
  if (!error) return "";
  // Node wraps what was thrown.
  return describeError(error.code === "ERR_TEST_FAILURE" ? (error.cause ?? error.message) : error);
}

/** Returns the failures that belong to no test: those of top-level hooks, and errors after a test's end. */
function failuresOutsideTests(root) {
  const hooks = [...(root.hooks?.before ?? []), ...(root.hooks?.after ?? [])];
  const failures = hooks.filter((hook) => hook.error).map((hook) => ({ message: messageOf(hook.error) }));
  for (const note of root.diagnostics ?? []) {
    const thrown = /asynchronous activity.*created the error "([^]*)" (and|which)/.exec(note);
    if (thrown && process.exitCode) failures.push({ titles: [UNHANDLED_ERROR], message: thrown[1] });
  }
  return failures.map((failure) => ({ ...failure, outcome: "failed" }));
}

/** Tells whether node:test got as far as its last step, after which a process may exit at any time. */
function hasReachedEnd(root) {
  const afterHooks = root.hooks?.after ?? [];
  return hasFinished(root) || afterHooks.some((hook) => hook.startTime);
}

/** Returns the file in which a test is declared, if Node knows it. */
function declaringFile(test) {
  const file = test.loc?.file;
  return file?.startsWith("file:") ? fileURLToPath(file) : file;
}

module.exports = { watchRoots, resultsOf, failuresOutsideTests, hasReachedEnd, declaringFile, messageOf };
