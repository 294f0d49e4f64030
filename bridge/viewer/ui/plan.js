// What is being sampled now, what the budget allows, and the menu that asks for a kind at once.

import { knownKinds, nounsOf, PROFILE_KINDS } from "../model/kinds.js";
import { byId, element, onMenu, setChildren, setText } from "./dom.js";
import { count, counted, percent, sentence, timeLeft, timeOfDay } from "./format.js";

/** @import { App } from "../app.js" */
/** @import { Target } from "../wire/messages.js" */
/** @typedef {Target & { budget: NonNullable<Target["budget"]> }} Budgeted */

const MOST_BUDGETS = 5;
const READ_ONLY = "This token can only read. Asking for samples needs the bridge's own token.";
const EFFECT = "It takes the place of the usual sampling, which resumes afterwards.";

/** @param {Target} target */
function activityOf({ window, budget }) {
  if (window?.held && !window.kinds.length)
    return budget ? "resting to keep the budget" : "resting by a rule";
  if (!window?.kinds.length) return "resting";
  return `sampling ${nounsOf(window.kinds)}${window.demanded ? " on demand" : ""}`;
}

/**
 * Targets that follow one schedule are out of step, so of several it gives a count.
 * @param {Target[]} targets
 * @param {number} now by the bridge's clock
 */
export function describeNow(targets, now) {
  const groups = [...Map.groupBy(targets, activityOf)];
  if (groups.length !== 1)
    return groups.map(([activity, { length }]) => `${count(length)} ${activity}`).join("; ");

  const ends = targets.map(({ window }) => window?.until || Infinity);
  const left = Math.min(...ends) - now;
  return groups[0][0] + (left < Infinity ? ` for another ${timeLeft(left)}` : "");
}

/** @param {number} share */
const short = (share) => `${+(100 * share).toPrecision(2)}%`;

/** @param {Budgeted} target */
function budgetItems({ service, pid, budget }) {
  const facts = [
    ["Budget", short(budget.limit)],
    ["Estimate", short(budget.estimate)],
    ["In the target", short(budget.inTarget)],
    ["In the bridge", short(budget.inBridge)],
    ["Rate", `${+budget.rate.toPrecision(3)} Hz`],
    ["Time allowed to sample", percent(budget.sampled)],
    ["Time allowed to trace requests", percent(budget.traced)],
  ];
  const changes = budget.changes.map(({ time, text }) =>
    element("p", {}, element("time", {}, timeOfDay(time)), sentence(text)),
  );
  return [
    element("h3", {}, `${service || "process"} · ${pid}`),
    ...facts.map(([name, value]) =>
      element("div", { className: "item" }, element("span", {}, name), element("b", {}, value)),
    ),
    element("h3", {}, counted(budget.changeCount, "change")),
    ...changes.reverse(),
  ];
}

export class Plan {
  #app;
  #kind = byId("demand-kind", "select");
  #refusal = "";

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    onMenu("budget", () => app.invalidate());
    onMenu("demand", () => {
      this.#refusal = "";
      this.render();
      this.#kind.value = app.kind;
      this.#kind.value ||= this.#kind.options[0]?.value;
    });
    byId("demand-start").onclick = () => this.#demand(byId("demand-for", "select").value);
    byId("demand-end").onclick = () => this.#demand("0");
  }

  render() {
    const { state, targets, connection } = this.#app;
    const own = targets.planned(state);
    const schedules = [...new Set(own.map(({ schedule }) => schedule))];
    const cycles = schedules.filter((schedule) => schedule.includes(":"));
    const demanded = own.some(({ window }) => window?.demanded);
    const held = own.some(({ window }) => window?.held);
    const budgeted = own
      .filter(/** @returns {target is Budgeted} */ (target) => Boolean(target.budget))
      .sort((a, b) => b.budget.estimate / b.budget.limit - a.budget.estimate / a.budget.limit);

    byId("plan").hidden = !cycles.length && !demanded && !held && !budgeted.length;
    setText(byId("plan-now"), sentence(describeNow(own, targets.history.end)));
    setText(byId("schedule"), cycles.length > 1 ? `${cycles.length} schedules` : cycles.join());
    byId("demand-end").hidden = !demanded || connection.hello.read_only === true;
    this.#renderBudget(budgeted);
    this.#renderDemand(knownKinds(own.flatMap(({ kinds }) => kinds)));
  }

  /** @param {Budgeted[]} targets the nearest to its budget first */
  #renderBudget(targets) {
    const button = byId("budget");
    button.hidden = !targets.length;
    if (!targets.length) return;

    const { estimate, limit } = targets[0].budget;
    const cost = `${targets.length > 1 ? "at most " : ""}${short(estimate)}`;
    setText(button, `Costs ${cost} of a budget of ${short(limit)}`);
    button.classList.toggle("over", estimate > limit);
    if (byId("budget-menu").matches(":popover-open"))
      setChildren(byId("budget-menu"), targets.slice(0, MOST_BUDGETS), (target) =>
        element("div", {}, ...budgetItems(target)),
      );
  }

  /** @param {string[]} kinds */
  #renderDemand(kinds) {
    const readOnly = this.#app.connection.hello.read_only === true;
    byId("demand").hidden = !kinds.length;
    setChildren(this.#kind, kinds, (value) =>
      element("option", { value }, PROFILE_KINDS[value].label),
    );
    byId("demand-fields", "fieldset").disabled = readOnly;
    setText(byId("demand-remark"), readOnly ? READ_ONLY : this.#refusal || EFFECT);
    byId("demand-remark").classList.toggle("over", Boolean(this.#refusal));
  }

  /** @param {string} duration "0" ends all demands */
  async #demand(duration) {
    const app = this.#app;
    const kind = duration === "0" ? "" : this.#kind.value;
    try {
      const pid = app.state.pid || [];
      const labels = app.targets.planned(app.state).flatMap(({ labels }) => [...labels.keys()]);
      const tag = app.state.tag.filter((each) => labels.some((key) => each.startsWith(`${key}:`)));
      await app.connection.demand({ kind, pid, tag }, duration);
      byId("demand-menu").hidePopover();
      if (kind)
        app.choose({ kind, from: 0, to: 0, request: "", percentile: 0, kept: false, base: "" });
    } catch (error) {
      if (!byId("demand-menu").matches(":popover-open")) byId("demand").click();
      this.#refusal = sentence(error instanceof Error ? error.message : String(error));
      app.invalidate();
    }
  }
}
