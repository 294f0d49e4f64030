// `node --require flametap/preload`: starts at once, and wraps each server at its first request.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const { start, wrap } = require("./index");

start();
subscribe("http.server.request.start", (message) => {
  wrap(/** @type {{ server: import("node:http").Server }} */ (message).server);
});
