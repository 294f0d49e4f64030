// Zooms and searches the flame graph that svg.c writes, inside of which this file is set.
/* global document, addEventListener */
"use strict";

(() => {
  const HELP = "Click a box to zoom in, and press Escape to zoom out. Press / to search.";
  const NARROWEST_SHOWN = 0.0003;
  const NARROWEST_NAMED = 0.01;

  const graph = /** @type {Element} */ (document.getElementById("boxes"));
  const details = /** @type {Element} */ (document.getElementById("details"));

  /** Each comes before its callees. */
  const boxes = [...graph.children].map((element) => {
    const [name, ...facts] = (element.children[0].textContent ?? "").split("\n");
    const start = Number(element.getAttribute("data-start"));
    const end = start + Number(element.getAttribute("data-weight"));
    return { element, name, facts, start, end, y: Number(element.getAttribute("y")) };
  });
  const byElement = new Map(boxes.map((box) => [box.element, box]));
  const [root] = boxes;
  let zoomed = root;

  const field = document.createElementNS("http://www.w3.org/1999/xhtml", "input");
  const search = /** @type {HTMLInputElement} */ (field);
  let status = HELP;

  /** @param {typeof root} chosen */
  function zoom(chosen) {
    const whole = chosen.end - chosen.start;
    if (whole <= 0) return;
    zoomed = chosen;
    for (const { element, name, start, end, y } of boxes) {
      const left = Math.max(start - chosen.start, 0) / whole;
      const width = Math.min(end - chosen.start, whole) / whole - left;
      element.setAttribute("display", width < NARROWEST_SHOWN ? "none" : "inline");
      if (width < NARROWEST_SHOWN) continue;
      element.setAttribute("x", `${100 * left}%`);
      element.setAttribute("width", `${100 * width}%`);
      element.classList.toggle("caller", y < chosen.y);
      element.children[2].textContent = width < NARROWEST_NAMED ? "" : name;
    }
    mark();
  }

  /** A match within a match counts once. */
  function mark() {
    const wanted = search.value.toLowerCase();
    let matched = 0;
    let counted = zoomed.start;
    for (const box of boxes) {
      const matches = wanted !== "" && box !== root && box.name.toLowerCase().includes(wanted);
      const end = Math.min(box.end, zoomed.end);
      box.element.classList.toggle("match", matches);
      if (matches && end > Math.max(box.start, counted)) {
        matched += end - Math.max(box.start, counted);
        counted = end;
      }
    }
    const share = (100 * matched) / (zoomed.end - zoomed.start || 1);
    status = wanted ? `${share.toFixed(1)}% of what is shown matches.` : HELP;
    details.textContent = status;
  }

  /** @param {Event} event */
  function boxOf(event) {
    const element = /** @type {Element} */ (event.target).closest("svg");
    return element ? byElement.get(element) : undefined;
  }

  const frame = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
  const place = { x: "79%", y: "6", width: "20%", height: "28" };
  for (const [name, value] of Object.entries(place)) frame.setAttribute(name, value);
  Object.assign(search, { type: "search", placeholder: "Search", ariaLabel: "Search" });
  search.style.cssText = "width: 100%; box-sizing: border-box";
  frame.append(search);
  graph.before(frame);

  search.addEventListener("input", mark);
  graph.addEventListener("click", (event) => zoom(boxOf(event) ?? zoomed));
  graph.addEventListener("mouseout", () => (details.textContent = status));
  graph.addEventListener("mouseover", (event) => {
    const box = boxOf(event);
    if (box) details.textContent = [box.name, ...box.facts].join(" · ");
  });
  addEventListener("keydown", (event) => {
    const finds = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (event.key === "Escape") {
      search.value = "";
      search.blur();
      zoom(root);
    } else if (finds || (event.key === "/" && event.target !== search)) {
      event.preventDefault();
      search.focus();
    }
  });
  mark();
})();
