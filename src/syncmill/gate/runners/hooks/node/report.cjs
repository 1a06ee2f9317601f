// Writes one runner's results in the format that recording.py describes.
"use strict";

// Taken now, because a test may replace it.
const { appendFileSync, existsSync } = require("fs");
const path = require("path");
const { performance } = require("perf_hooks");

const { reportsFolder, fromRoot, withoutWorkspace } = require("./environment.cjs");

const UNHANDLED_ERROR = "(unhandled error)";
const MESSAGE_LINES = 20;
const MESSAGE_CHARACTERS = 2000;
const COLOUR_CODE = /\x1b\[[0-9;]*m/g;
const STACK_FRAME = /^\s+at /;
const KEEPS_EXIT_CODES = existsSync(path.join(reportsFolder ?? "", "keep-exit-codes"));

/** A program may run its tests several times, and has one exit code for them all. */
const reportsOfProcess = [];

class Report {
  constructor(runner) {
    const microseconds = Math.round((performance.timeOrigin + performance.now()) * 1000);
    this.path = path.join(reportsFolder, `${microseconds}000-${process.pid}.jsonl`);
    this.isWhole = true;
    this.hasEnded = false;
    this.hasFailure = false;
    reportsOfProcess.push(this);
    this.write({ event: "start", runner });
  }

  /** Adds a result. `file` is absolute, and `titles` go from the outermost suite to the test. */
  add({ file, project, titles = [], outcome, message = "", isLoadError = false }) {
    const relativeFile = file ? fromRoot(file) : "";
    let name = [relativeFile, ...titles].filter((part) => part !== "").join(" > ");
    if (project && !isLoadError) name = `[${project}] ${name}`;
    if (outcome === "failed") this.hasFailure = true;
    this.write({
      event: "test",
      name: wellFormed(withoutWorkspace(name)),
      outcome,
      file: relativeFile,
      message: outcome === "failed" ? shortened(message) : "",
      is_load_error: isLoadError,
    });
  }

  /** Notes that the test files are not loaded apart, so that one can change what another sees. */
  markSharedGlobals() {
    appendFileSync(path.join(reportsFolder, "shares-globals"), "");
  }

  /** Notes that some test has no result. */
  markCutShort() {
    this.isWhole = false;
  }

  end() {
    if (this.isWhole) this.write({ event: "end" });
    this.hasEnded = true;
  }

  /** Makes the process exit with 0 in place of `code`, the runner's code for failed tests, so that a script goes on. */
  withholdAtExit(code = 1) {
    if (KEEPS_EXIT_CODES || !code) return;
    let hasCrashed = false;
    process.on("uncaughtExceptionMonitor", () => (hasCrashed = true));
    afterExitListeners(() => {
      const areAllWhole = reportsOfProcess.every((report) => report.hasEnded && report.isWhole);
      if (hasCrashed || !areAllWhole || !this.hasFailure || process.exitCode !== code) return;
      this.write({ event: "end", withheld: code });
      if (this.isWhole) process.exitCode = 0;
    });
  }

  write(event) {
    try {
      appendFileSync(this.path, `${JSON.stringify(event)}\n`);
    } catch {
      this.markCutShort();
    }
  }
}

/** Runs a step when the exit code is final. Jest sets it in a listener, which would come after any of ours. */
function afterExitListeners(step) {
  const emit = process.emit;
  process.emit = function (event, ...rest) {
    const hadListeners = emit.call(this, event, ...rest);
    if (event === "exit") attempt(step);
    return hadListeners;
  };
}

function shortened(message) {
  const lines = withoutWorkspace(message.replace(COLOUR_CODE, "")).trim().split("\n");
  const telling = lines.filter((line) => line.trim() && !STACK_FRAME.test(line));
  return wellFormed(telling.slice(0, MESSAGE_LINES).join("\n").slice(0, MESSAGE_CHARACTERS));
}

/** Replaces any half of a surrogate pair, which a strict JSON reader refuses. */
function wellFormed(text) {
  return Buffer.from(text).toString();
}

/** Returns an error's type and message. Tests can throw any value. */
function describeError(error) {
  if (typeof error?.message !== "string") return require("util").format("%s", error);
  return error.name ? `${error.name}: ${error.message}` : error.message;
}

/** Runs a step of a hook. If it fails, as it may with an unknown version, the command goes on. */
function attempt(step, report) {
  try {
    return step();
  } catch {
    report?.markCutShort();
    return undefined;
  }
}

module.exports = { Report, UNHANDLED_ERROR, attempt, describeError };
