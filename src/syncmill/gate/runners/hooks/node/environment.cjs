// What the command's environment tells the hooks, and how a runner hides it from its tests.
"use strict";

const fs = require("fs");
const path = require("path");

const reportsFolder = process.env.SYNCMILL_REPORTS;
const givenWorkspace = process.env.SYNCMILL_WORKSPACE_DIR;
const workspace = fs.realpathSync(givenWorkspace);
const wantedFiles = readWantedFiles();

function readWantedFiles() {
  if (!process.env.SYNCMILL_ONLY) return null;
  return new Set(JSON.parse(fs.readFileSync(process.env.SYNCMILL_ONLY, "utf8")));
}

/** Returns a file's path from the workspace's root. */
function fromRoot(file) {
  if (file.startsWith(givenWorkspace + path.sep)) return path.relative(givenWorkspace, file);
  return path.relative(workspace, file);
}

/** Tells whether a test file is to be run, which all are unless SYNCMILL_ONLY lists some. */
function isWanted(file) {
  return wantedFiles === null || wantedFiles.has(fromRoot(file));
}

/** Returns a text as it would be in any other workspace. */
function withoutWorkspace(text) {
  // One spelling can hold the other, as /private/tmp holds /tmp on macOS.
  const spellings = [workspace, givenWorkspace].sort((a, b) => b.length - a.length);
  for (const root of spellings) {
    for (const prefix of [`file://${encodeURI(root)}/`, `${root}/`]) text = text.split(prefix).join("");
    text = text.split(root).join(".");
  }
  return text;
}

/** Keeps any runner that a test starts from reporting. */
function stopInnerReports() {
  delete process.env.SYNCMILL_REPORTS;
  const folders = process.env.PATH?.split(path.delimiter);
  if (!folders) return;
  process.env.PATH = folders.filter((folder) => folder !== process.env.SYNCMILL_NODE_BIN).join(path.delimiter);
}

/** Keeps the hooks out of the Node processes that this one starts. */
function restoreNodeOptions() {
  const options = (process.env.NODE_OPTIONS ?? "").replace(process.env.SYNCMILL_NODE_OPTION, "").trim();
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
}

module.exports = { reportsFolder, fromRoot, isWanted, withoutWorkspace, stopInnerReports, restoreNodeOptions };
