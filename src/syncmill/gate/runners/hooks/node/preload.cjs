// Loads the hook that fits this process. Every Node process of the command runs this first.
// Other files load inside `try`, so only this one must keep to syntax that any Node can parse.
"use strict";

function loadHook() {
  if (!require("worker_threads").isMainThread) return;
  if (process.env.SYNCMILL_NODE_TEST_FILES && process.env.NODE_TEST_CONTEXT) {
    require("./node-test-file.cjs").watch();
    return;
  }
  // That variable is only for the processes that the outermost `node --test` starts itself.
  delete process.env.SYNCMILL_NODE_TEST_FILES;
  if (!process.env.SYNCMILL_REPORTS) return;
  if (process.execArgv.includes("--test")) {
    require("./node-test.cjs").watch();
    return;
  }

  const script = realScript();
  if (script.endsWith("/vitest/vitest.mjs")) {
    require("./vitest.cjs").watch();
    return;
  }
  require("./launchers.cjs").prepare(script);
  watchForJest();
  if (mayBeTestFile(script)) require("./node-test.cjs").watch();
}

function realScript() {
  try {
    return require("fs").realpathSync(process.argv[1] || "-");
  } catch (error) {
    return process.argv[1] || "";
  }
}

// Tells whether to look out for node:test, which slows every promise down a little.
function mayBeTestFile(script) {
  const name = require("path").relative(process.cwd(), script);
  return !name.includes("node_modules") && /(^|[/._-])(tests?|spec)([/._-]|$)/.test(name);
}

// Hooks Jest when it is loaded, because many programs besides `jest` start it, such as react-scripts.
function watchForJest() {
  const Module = require("module");
  const load = Module._load;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    if (request !== "@jest/core") return loaded;
    try {
      return require("./jest.cjs").hook(loaded, Module._resolveFilename(request, parent));
    } catch (error) {
      return loaded;
    }
  };
}

try {
  loadHook();
} catch (error) {
  // The command goes on without a report.
}
