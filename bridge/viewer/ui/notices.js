// Plain words for each state in which the graph is not simply there and moving.

import { PROFILE_KINDS } from "../model/kinds.js";
import { windowsOf } from "../model/sampled.js";
import { byId, setText } from "./dom.js";
import { sentence, timeOfDay } from "./format.js";
import { describeNow } from "./plan.js";

/** @import { App } from "../app.js" */

const NOT_PROFILED = "Not profiled";
const MOSTLY_SAMPLED = 0.5;

/**
 * The word by the dot, and the dot's colour.
 * @param {App} app
 */
function statusOf({ connection, targets, live }) {
  if (connection.status === "denied") return ["Not signed in", "bad"];
  if (connection.status === "lost") return ["Reconnecting", "bad"];
  if (!targets.list) return ["Connecting", ""];
  if (connection.hello.file) return [connection.hello.file, ""];
  if (!targets.running) return [targets.list.length ? "Exited" : "Waiting", ""];
  return live ? ["Live", "good"] : ["Paused", ""];
}

/**
 * What stands above a graph that still shows.
 * @param {App} app
 */
function bannerOf({ connection, targets, state }) {
  if (connection.status === "lost" && targets.list) {
    return "The connection to the bridge is lost. This is the last that it sent, and the page reconnects by itself.";
  }

  const chosen = targets.chosen(state);
  if (connection.status !== "open" || connection.hello.file || !chosen.length) return "";
  if (chosen.some((target) => target.state === "running")) return "";

  const time = timeOfDay(Math.max(...chosen.map(({ history }) => history.end)));
  return `${chosen.length > 1 ? "The last target" : "The target"} exited at ${time}. Its history stays until it ages out.`;
}

/**
 * While the bridge has no target.
 * @param {App} app
 */
function awaitingOf({ connection, targets }) {
  const { socket } = connection.hello;
  const advice = socket
    ? `Start a service that has a Flametap SDK, with FLAMETAP_SOCKET=${socket} in its environment. The graph starts by itself when it connects.`
    : "The graph starts by itself as soon as Flametap has a process to profile.";
  if (targets.former.length) return ["Every target has left history", advice];
  return [socket ? "Waiting for an SDK" : "No target yet", advice];
}

/**
 * The title and the text that stand in place of the graph.
 * @param {App} app
 */
function noticeOf(app) {
  const { connection, targets, picture, state, store, live } = app;
  if (connection.status === "denied") {
    const advice =
      "Open the link that Flametap printed when it started, or give the value of FLAMETAP_TOKEN.";
    return [store.token ? "The token is wrong" : "A token is needed", advice];
  }
  if (!targets.list) {
    return connection.status === "lost"
      ? ["The bridge does not answer", "The page keeps trying."]
      : undefined;
  }
  const needsTarget = !targets.list.length && !state.kept && !state.request;
  if (needsTarget && !connection.hello.file) return awaitingOf(app);
  if (picture.error) return ["This cannot be shown", sentence(picture.error)];
  if (!needsTarget && (!picture.value || picture.value.weight)) return undefined;

  const chosen = targets.chosen(state);
  if (chosen.length && chosen.every(({ sampler }) => sampler === "none") && !state.kept)
    return [
      "Not sampled",
      `${sentence(chosen[0].hint || "it has no sampler")} Its transactions are still timed.`,
    ];

  const { noun, none } = PROFILE_KINDS[app.kind] ?? PROFILE_KINDS.cpu;
  if (picture.value?.coverage === 0) {
    const when = state.request ? "while this request ran" : "in this time";
    const planned = live ? targets.planned(state) : [];
    const now = planned.length ? ` Now ${describeNow(planned, targets.history.end)}.` : "";
    return [NOT_PROFILED, `Flametap was not sampling ${noun} ${when}.${now}`];
  }

  let reason = "Nothing ran in this time. Select another range on the timeline.";
  if (live) reason = "The target is idle. The graph fills as soon as it does some work.";
  if (none) reason = `${none} in this time.`;
  if ((picture.value?.coverage ?? 1) < MOSTLY_SAMPLED)
    reason = `${none ?? "Nothing ran"} in the windows, but most of this time is not profiled.`;
  if (state.tag.length || state.name || state.thread.length)
    reason = "Nothing in this time matches the filters.";
  if (state.kept) reason = "No kept transaction in this selection has samples of this kind.";
  if (state.request)
    reason = `${none ?? "No sample of this kind fell"} in the ${state.span ? "span" : "request"}.`;
  if (state.focus) reason = "No stack in this selection holds the function in focus.";
  return ["No samples", reason];
}

export class Notices {
  #app;
  #token = byId("token", "input");

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    byId("show-kept").onclick = () => byId("kept").click();
    byId("show-window").onclick = () => {
      const { start, end } = this.#lastWindow() ?? { start: 0, end: 0 };
      app.choose({ from: start, to: end });
    };
    this.#token.addEventListener("keydown", ({ key }) => {
      if (key !== "Enter") return;
      app.store.signIn(this.#token.value.trim());
      location.reload();
    });
  }

  render() {
    const [word, tone] = statusOf(this.#app);
    setText(byId("status"), word);
    byId("status").className = tone;

    const banner = bannerOf(this.#app);
    setText(byId("banner"), banner);
    byId("banner").hidden = !banner;

    const notice = noticeOf(this.#app);
    byId("notice").hidden = !notice;
    for (const i of [0, 1]) setText(byId("notice").children[i], notice?.[i] ?? "");
    const { targets, state } = this.#app;
    byId("show-kept").hidden =
      !targets.former.length || state.kept || Boolean(targets.list?.length);
    this.#token.hidden = this.#app.connection.status !== "denied";

    const resting = notice?.[0] === NOT_PROFILED;
    byId("show-window").hidden = !resting || Boolean(state.request) || !this.#lastWindow();
    byId("show-demand").hidden = !resting || !targets.planned(state).length;
  }

  #lastWindow() {
    const { value, stale } = this.#app.activity;
    return value && !stale ? windowsOf(value).at(-1) : undefined;
  }
}
