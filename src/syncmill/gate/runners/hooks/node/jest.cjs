// Reports Jest's tests. The reporter is added after Jest has read its options, so the user's own reporters stay.
"use strict";

const fs = require("fs");
const path = require("path");

const { isWanted, restoreNodeOptions, stopInnerReports } = require("./environment.cjs");
const { Report, attempt } = require("./report.cjs");

const UNREPORTED_OPTIONS = ["listTests", "collectTests", "showConfig", "clearCache", "watch", "watchAll"];
const WORKER_CRASH = /child process exceptions|jest worker process|Jest worker ran out of memory/;

const hookedCores = new Map();
let currentRun = null;

/** Returns the exports of @jest/core with a `runCLI` that reports. */
function hook(core, coreFile) {
  if (!hookedCores.has(core)) hookedCores.set(core, withReporting(core, coreFile));
  return hookedCores.get(core);
}

function withReporting(core, coreFile) {
  const createScheduler = findSchedulerFactory(core, coreFile);
  hookSearch(core.SearchSource.prototype);
  // Jest does not export the scheduler's class, so it is taken from a spare instance.
  const isHooked = createScheduler({ reporters: [] }, {}, {})
    .then((scheduler) => hookScheduler(Object.getPrototypeOf(scheduler)))
    .catch(() => false);

  async function runCLI(options, ...rest) {
    const runsTests = !UNREPORTED_OPTIONS.some((name) => options?.[name]);
    currentRun = null;
    if (runsTests && (await isHooked)) currentRun = attempt(() => new Run());
    const run = currentRun;
    const result = await core.runCLI(options, ...rest);
    attempt(() => run?.report.withholdAtExit(result.globalConfig.testFailureExitCode));
    return result;
  }
  const properties = Object.getOwnPropertyDescriptors(core);
  return Object.defineProperties({}, { ...properties, runCLI: { value: runCLI, enumerable: true } });
}

function findSchedulerFactory(core, coreFile) {
  // Jest 30 is bundled into one file.
  const schedulerFile = path.join(path.dirname(coreFile), "TestScheduler.js");
  if (fs.existsSync(schedulerFile)) return require(schedulerFile).createTestScheduler;
  return core.createTestScheduler;
}

function hookSearch(searchSource) {
  const getTestPaths = searchSource.getTestPaths;
  searchSource.getTestPaths = async function (...parameters) {
    const search = { project: this._context, isEmpty: false };
    currentRun?.searches.push(search);
    const found = await getTestPaths.apply(this, parameters);
    search.isEmpty = found?.tests?.length === 0;
    return found;
  };
}

function hookScheduler(scheduler) {
  const scheduleTests = scheduler.scheduleTests;
  if (!scheduleTests || !scheduler.addReporter) return false;
  scheduler.scheduleTests = function (tests, ...rest) {
    const chosen = attempt(() => currentRun?.join(this, tests));
    return scheduleTests.call(this, chosen ?? tests, ...rest);
  };
  return true;
}

/** One run of Jest, and its reporter. */
class Run {
  constructor() {
    this.report = new Report("jest");
    /** Jest searches for test files once for each project. */
    this.searches = [];
    this.tests = null;
    this.finishedFiles = 0;
    stopInnerReports();
    restoreNodeOptions();
    // When Jest finds no tests, it exits without calling a reporter.
    process.on("exit", () => {
      const foundNothing = this.searches.length > 0 && this.searches.every((search) => search.isEmpty);
      if (foundNothing && this.tests === null) this.report.end();
    });
  }

  /** Joins the scheduler's reporters, and returns the test files to run. */
  join(scheduler, tests) {
    const config = scheduler._globalConfig;
    if (config.bail) scheduler._globalConfig = Object.freeze({ ...config, bail: 0 });
    // Fewer files could miss a coverage threshold.
    this.tests = config.collectCoverage ? tests : tests.filter((test) => isWanted(test.path));
    scheduler.addReporter(this);
    return this.tests;
  }

  onTestFileResult(test, result) {
    attempt(() => this.addFile(test, result), this.report);
    this.finishedFiles += 1;
  }

  onRunComplete() {
    if (this.finishedFiles >= this.tests.length) this.report.end();
  }

  addFile(test, result) {
    const place = { file: test.path, project: this.projectName(test) };
    for (const testCase of result.testResults) {
      const titles = [...testCase.ancestorTitles, testCase.title];
      const message = testCase.failureMessages?.[0] ?? "";
      this.report.add({ ...place, titles, outcome: outcomeOf(testCase), message });
    }
    // This is the file's own failure: it could not be loaded, an `afterAll` threw, or its worker died.
    if (!result.testExecError) return;
    const message = describeFileError(result.testExecError);
    const hasCrashed = WORKER_CRASH.test(message);
    if (hasCrashed) this.report.markCutShort();
    const isLoadError = result.testResults.length === 0 && !hasCrashed;
    this.report.add({ ...place, outcome: "failed", message, isLoadError });
  }

  projectName(test) {
    if (this.searches.length < 2) return "";
    const displayName = test.context.config.displayName;
    if (displayName) return displayName.name;
    // Files finish in any order, so projects that share one need something to tell them apart.
    const isShared = this.tests.some((other) => other !== test && other.path === test.path);
    if (!isShared) return "";
    return `project ${this.searches.findIndex((search) => search.project === test.context) + 1}`;
  }
}

function outcomeOf(testCase) {
  if (testCase.status === "failed") return "failed";
  if (testCase.status === "passed" && !testCase.failing) return "passed";
  return "skipped";
}

function describeFileError(error) {
  const text = String(error.stack || error.message || error);
  // Jest puts a page of advice before a syntax error.
  const syntaxError = /(^|\n|\x1b\[\d+m)(SyntaxError: [^]*)/.exec(text);
  return syntaxError ? syntaxError[2] : text;
}

module.exports = { hook };
