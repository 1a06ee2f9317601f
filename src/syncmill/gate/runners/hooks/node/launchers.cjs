// Keeps the stand-in for `node` first on PATH in a process that may start test runners, such as a package manager.
"use strict";

const path = require("path");

const standInFolder = process.env.SYNCMILL_NODE_BIN;

function prepare(script) {
  // The stand-in for `node` took itself off PATH when it started this process.
  putStandInFirst(process.env);
  if (path.parse(script).name === "yarn") keepStandInFirst();
}

function putStandInFirst(environment) {
  if (!standInFolder || !environment?.PATH) return;
  const others = environment.PATH.split(path.delimiter).filter((folder) => folder !== standInFolder);
  environment.PATH = [standInFolder, ...others].join(path.delimiter);
}

// Yarn puts a `node` of its own first on the PATH of each script.
function keepStandInFirst() {
  const childProcess = require("child_process");
  const spawn = childProcess.spawn;
  childProcess.spawn = function (...parameters) {
    putStandInFirst(parameters[parameters.length - 1]?.env);
    return spawn.apply(this, parameters);
  };
}

module.exports = { prepare };
