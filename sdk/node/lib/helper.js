// Finds and starts the private helper, one for all of a process's threads.
"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const path = require("node:path");
const { getEnvironmentData, setEnvironmentData } = require("node:worker_threads");
const { clearTimeout, debug, later, now, reason } = require("./basics");

const STARTUP_S = 10;
const POLL_MS = 10;
const ADDRESS_SIZE = 108;
const OUTPUT_LIMIT = 1024;

// Workers inherit this memory. Its number is the pid of the helper whose address follows, or 0
// for none, or minus the second in which some thread began to start one.
const SHARED = "flametap.helper.1";
const memory =
  /** @type {SharedArrayBuffer | undefined} */ (getEnvironmentData(SHARED)) ??
  new SharedArrayBuffer(4 + ADDRESS_SIZE);
setEnvironmentData(SHARED, memory);
const state = new Int32Array(memory, 0, 1);
const sharedAddress = Buffer.from(memory, 4);

// The helper that this thread had last. It asks again only when that one has failed it.
let spent = 0;

/**
 * Gives the address of a running helper, or rejects with the reason why there is none.
 * @param {{ helper?: string, rate?: number }} settings
 * @returns {Promise<string>}
 */
async function findHelper(settings) {
  if (settings.helper === "none") throw new Error("no bridge runs, and a helper is forbidden");
  for (;;) {
    const seen = Atomics.load(state, 0);
    const second = Math.ceil(now() / 1e9);
    if (seen > 0 && seen !== spent) {
      spent = seen;
      return sharedAddress.toString().split("\0")[0];
    }
    if (seen < 0 && second + seen <= STARTUP_S) {
      await new Promise((resolve) => later(POLL_MS, () => resolve(null)));
    } else if (Atomics.compareExchange(state, 0, seen, -second) === seen) {
      try {
        const { pid, address } = await launch(settings.helper || program(), settings.rate);
        sharedAddress.fill(0).write(address);
        Atomics.store(state, 0, (spent = pid));
        return address;
      } finally {
        Atomics.compareExchange(state, 0, -second, 0);
      }
    }
  }
}

function program() {
  const folders = (process.env.PATH ?? "").split(":").filter((each) => path.isAbsolute(each));
  const found = [
    path.join(__dirname, "..", "bin", process.arch, "flametap-helper"),
    ...folders.map((folder) => path.join(folder, "flametap-helper")),
    ...folders.map((folder) => path.join(folder, "flametap")),
  ].find(isExecutable);
  if (found) return found;
  throw new Error(
    `no bridge runs, and there is no helper for ${process.arch}: set FLAMETAP_HELPER`,
  );
}

/** @param {string} file */
function isExecutable(file) {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} file
 * @param {number | undefined} rate
 * @returns {Promise<{ pid: number, address: string }>}
 */
function launch(file, rate) {
  return new Promise((resolve, reject) => {
    const child = spawn(file, ["helper", "--pid", String(process.pid)], {
      env: rate ? { ...process.env, FLAMETAP_RATE: String(rate) } : process.env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    let output = "";
    let complaint = "";
    /** @param {string} why */
    const fail = (why) => {
      clearTimeout(timer);
      if (child.pid) child.kill("SIGKILL");
      reject(new Error(`cannot start the helper ${file}: ${why}`));
    };
    const timer = later(1000 * STARTUP_S, () => fail(`it was not ready in ${STARTUP_S} s`));

    child.on("error", (error) => fail(reason(error))).unref();
    // Without descriptors to spare there are no pipes, and the error follows.
    if (!child.stdout || !child.stderr) return;
    child.on("close", (status, signal) =>
      fail(complaint.trim() || `it ended with ${signal ?? `status ${status}`}`),
    );
    listen(child.stderr, (data) => {
      debug("helper: %s", data.trimEnd());
      complaint = (complaint + data).slice(-OUTPUT_LIMIT);
    });
    listen(child.stdout, (data) => {
      output = (output + data).slice(0, OUTPUT_LIMIT);
      const address = /^ready (.+)\n/.exec(output)?.[1];
      if (!address) return;
      clearTimeout(timer);
      resolve({ pid: Number(child.pid), address });
    });
  });
}

/**
 * @param {import("node:stream").Readable} pipe
 * @param {(data: string) => void} onData
 */
function listen(pipe, onData) {
  /** @type {import("node:net").Socket} */ (pipe)
    .unref()
    .setEncoding("utf8")
    .on("data", onData)
    .on("error", (error) => debug("helper: %s", error.message));
}

module.exports = { findHelper };
