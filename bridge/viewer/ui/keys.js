// The keys that work anywhere on the page, and the list of all keys.

import { byId, element, onMenu } from "./dom.js";

/** @import { App } from "../app.js" */
/** @import { Stage } from "./stage.js" */

/** @param {string} id */
const click = (id) => () => byId(id).hidden || byId(id).click();

/**
 * Undoes the innermost narrowing of the view.
 * @param {App} app
 * @param {Stage} stage
 */
function stepBack(app, stage) {
  const { search, focus, base, span, request } = app.state;
  if (stage.zoomOut()) return;
  if (search) app.store.adjust({ search: "" });
  else if (focus) app.store.go({ focus: "" });
  else if (base) app.store.go({ base: "" });
  else if (span) app.choose({ span: "" });
  else if (request) app.choose({ request: "" });
}

/**
 * @param {App} app
 * @param {Stage} stage
 */
export function listenToKeys(app, stage) {
  /** @type {{ key?: string, shown: string, help: string, act?: () => unknown }[]} */
  const keys = [
    { key: " ", shown: "Space", help: "Pause or resume", act: click("pause") },
    { key: "/", shown: "/", help: "Search", act: () => byId("search", "input").focus() },
    { key: "g", shown: "G", help: "Go to the graph", act: () => byId("flame").focus() },
    { shown: "← ↑ ↓ →", help: "Move in the graph, the timeline, a table or the spans" },
    { shown: "Enter", help: "Zoom into the frame, or open the row" },
    {
      key: "f",
      shown: "F",
      help: "Focus on the frame's function",
      act: () => stage.focusSelected(),
    },
    {
      key: "escape",
      shown: "Esc",
      help: "Zoom out, or step back",
      act: () => stepBack(app, stage),
    },
    { key: "i", shown: "I", help: "Invert the graph", act: click("invert") },
    {
      key: "b",
      shown: "B",
      help: "Set the selection as the baseline",
      act: () => app.setBaseline(),
    },
    { key: "1", shown: "1", help: "Show functions", act: click("tab-functions") },
    { key: "2", shown: "2", help: "Show transactions", act: click("tab-transactions") },
    { key: "k", shown: "K", help: "Show the kept transactions, or all", act: click("kept") },
    { key: "t", shown: "T", help: "Light or dark", act: click("theme") },
    { key: "?", shown: "?", help: "This list", act: click("keys") },
  ];

  onMenu("keys", (menu) =>
    menu.replaceChildren(
      ...keys.map(({ shown, help }) =>
        element("div", { className: "item" }, element("span", {}, help), element("kbd", {}, shown)),
      ),
    ),
  );

  addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target);
    const act = keys.find(({ key }) => key === event.key.toLowerCase())?.act;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":popover-open"))
      return;
    if (target.matches("input[type=search]") && event.key === "Escape") {
      event.preventDefault();
      byId("flame").focus();
    } else if (
      act &&
      !target.matches(event.key === " " ? "input, select, button" : "input, select")
    ) {
      event.preventDefault();
      act();
    }
  });
}
