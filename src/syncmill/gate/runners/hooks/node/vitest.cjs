// Reports Vitest's tests. It reads Vitest's own state, because `--reporter` would replace the configured reporters.
"use strict";

const Module = require("module");
const { pathToFileURL } = require("url");

const { isWanted, restoreNodeOptions, stopInnerReports } = require("./environment.cjs");
const { Report, UNHANDLED_ERROR, attempt, describeError } = require("./report.cjs");
const { RECEIVER, withHandOver } = require("./vitest-loader.cjs");

const MAY_RUN_NO_TESTS =
  /^(list|bench|init|doctor|-v|-h|--(version|help|standalone|clear-?cache|merge-?reports|list-?tags)\b.*)$/i;

function watch() {
  globalThis[Symbol.for(RECEIVER)] = (Vitest) => attempt(() => hook(Vitest.prototype));
  if (!canHookInThread()) {
    Module.register(pathToFileURL(require.resolve("./vitest-loader.cjs")));
    return;
  }
  const hooks = Module.registerHooks({
    load(url, context, nextLoad) {
      const loaded = nextLoad(url, context);
      const changed = withHandOver(url, loaded);
      if (changed) queueMicrotask(() => hooks.deregister());
      return changed ?? loaded;
    },
  });
}

function canHookInThread() {
  if (!Module.registerHooks) return false;
  // Node 26 deprecates the other kind of hook. Earlier, mixing the two kinds could break the user's own loader.
  if (parseInt(process.versions.node) >= 26) return true;
  const options = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
  return !/--(import|loader|experimental-loader)\b/.test(options);
}

function hook(prototype) {
  const start = prototype.start;
  if (!start || !prototype.runFiles) return;
  stopInnerReports();
  restoreNodeOptions();
  // Starting now covers the config file, which may end the process. A word such as `list` can also be a filter.
  const mayRunNoTests = process.argv.slice(2).some((argument) => MAY_RUN_NO_TESTS.test(argument));
  let report = mayRunNoTests ? null : new Report("vitest");

  prototype.start = function (...parameters) {
    // Only the outermost run reports.
    prototype.start = start;
    if (this.mode !== "benchmark") {
      report = report ?? attempt(() => new Report("vitest"));
      attempt(() => follow(this, report), report);
    }
    return start.apply(this, parameters);
  };
}

function follow(vitest, report) {
  for (const { config } of [vitest, ...vitest.projects]) config.bail = 0;
  if ([vitest, ...vitest.projects].some(({ config }) => sharesGlobals(config))) report.markSharedGlobals();
  endIfNothingIsFound(vitest, report);

  const runFiles = vitest.runFiles;
  vitest.runFiles = async function (specifications, ...rest) {
    vitest.runFiles = runFiles;
    const chosen = attempt(() => narrowed(vitest, specifications)) ?? specifications;
    try {
      return await runFiles.call(this, chosen, ...rest);
    } finally {
      attempt(() => addResults(vitest, chosen, report), report);
      report.end();
      attempt(() => report.withholdAtExit());
    }
  };
}

function sharesGlobals(config) {
  // Before Vitest 4, each pool has options of its own, and a single worker keeps its globals from file to file.
  const settings = [config, ...Object.values(config.poolOptions ?? {})];
  return settings.some((options) => options?.isolate === false || options?.singleThread || options?.singleFork);
}

function endIfNothingIsFound(vitest, report) {
  // The search moved in Vitest 3.
  const owner = vitest.specifications ?? vitest;
  const method = vitest.specifications ? "getRelevantTestSpecifications" : "filterTestsBySource";
  const search = owner[method];
  if (!search) return;
  owner[method] = async function (...parameters) {
    owner[method] = search;
    const found = await search.apply(this, parameters);
    if (found?.length === 0) report.end();
    return found;
  };
}

function fileOf(specification) {
  // Vitest 1 has pairs of a project and a file.
  return specification.moduleId ?? specification[1];
}

function narrowed(vitest, specifications) {
  // Fewer files could miss a coverage threshold, or fall into other shards.
  if (vitest.config.coverage?.enabled || vitest.config.shard) return specifications;
  const wanted = specifications.filter((specification) => isWanted(fileOf(specification)));
  // Vitest takes a run of no files for a failure.
  return wanted.length > 0 ? wanted : specifications;
}

function addResults(vitest, specifications, report) {
  const files = vitest.state.getFiles();
  const hasProjects = vitest.projects.length > 1;
  for (const file of [...files].sort((a, b) => a.filepath.localeCompare(b.filepath))) {
    addFile(file, { file: file.filepath, project: hasProjects ? file.projectName : "" }, report);
  }
  // Before Vitest 5, the specifications include those of the other shards.
  if (files.length < specifications.length && !vitest.config.shard) report.markCutShort();
  if (vitest.isCancelling) report.markCutShort();

  if (vitest.config.dangerouslyIgnoreUnhandledErrors) return;
  for (const error of vitest.state.getUnhandledErrors()) {
    const message = describeError(error);
    report.add({ file: error?.VITEST_TEST_PATH, titles: [UNHANDLED_ERROR], outcome: "failed", message });
  }
}

function addFile(file, place, report) {
  if (file.tasks.length === 0 && file.result?.state === "fail") {
    report.add({ ...place, outcome: "failed", message: messageOf(file), isLoadError: true });
    return;
  }
  addTask(file, { ...place, titles: [] }, false, report);
}

function addTask(task, place, hasFailedSuite, report) {
  const outcome = outcomeOf(task, hasFailedSuite);
  if (!outcome) report.markCutShort();
  if (!task.tasks) {
    if (outcome) report.add({ ...place, outcome, message: messageOf(task) });
    return;
  }
  // A suite has errors of its own only if one of its hooks failed, or if it is empty.
  const hasOwnFailure = outcome === "failed" && task.result.errors?.length > 0;
  for (const child of task.tasks) {
    const titles = [...place.titles, child.name];
    addTask(child, { ...place, titles }, hasFailedSuite || hasOwnFailure, report);
  }
  if (hasOwnFailure) report.add({ ...place, outcome, message: messageOf(task) });
}

/** Returns a task's outcome, or null if it never finished. */
function outcomeOf(task, hasFailedSuite) {
  const state = task.result?.state;
  if (state === "fail") return "failed";
  if (state === "pass") return task.fails ? "skipped" : "passed";
  const isLeftOut = [state, task.mode].some((word) => word === "skip" || word === "todo");
  return isLeftOut || hasFailedSuite ? "skipped" : null;
}

function messageOf(task) {
  const errors = task.result?.errors ?? [];
  // The errors of all retries are kept.
  const error = task.result?.retryCount ? errors[errors.length - 1] : errors[0];
  return error ? describeError(error) : "";
}

module.exports = { watch };
