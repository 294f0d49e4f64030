// What the page shows, which is also the fragment of its URL.

const DEFAULTS = {
  // Which samples.
  kind: "",
  pid: 0,
  thread: /** @type {string[]} */ ([]),
  /** Whether idle threads of pools count as wall time. */
  idle: false,
  /** Each is key:value. */
  tag: /** @type {string[]} */ ([]),
  name: "",
  /** Only the transactions that the bridge keeps, however old. */
  kept: false,
  /** One transaction; see `requestKey`. */
  request: "",
  /** The id of a span nested in that one. */
  span: "",
  percentile: 0,
  /** A fixed range, in milliseconds since the Unix epoch. Without one, the page is live. */
  from: 0,
  to: 0,
  /** Seconds that the live graph covers. */
  window: 30,
  focus: "",
  stacks: 120_000,
  /** What to compare with: "median", or an encoded state. */
  base: "",

  // How they are shown.
  per: "",
  /** In a comparison: whether frames are as wide as they were in the baseline. */
  before: false,
  inverted: false,
  zoom: "",
  search: "",
  tab: "functions",
  order: "self",
  sort: "recent",
  find: "",
};

/** @typedef {typeof DEFAULTS} State */

const TOKEN_KEY = "flametap-token";

/** @param {string} text */
export function decodeState(text) {
  const parameters = new URLSearchParams(text);
  const entries = Object.entries(DEFAULTS).map(([name, fallback]) => {
    const value = parameters.get(name);
    if (value === null) return [name, fallback];
    if (Array.isArray(fallback)) return [name, parameters.getAll(name)];
    if (typeof fallback === "boolean") return [name, value === "true"];
    if (typeof fallback === "string") return [name, value];
    return [name, Number(value) > 0 && Number(value) < Infinity ? Number(value) : fallback];
  });
  return /** @type {State} */ (Object.fromEntries(entries));
}

/** @param {Partial<State>} state */
export function encodeState(state) {
  const parameters = new URLSearchParams();
  for (const [name, values] of Object.entries(state)) {
    if (values === DEFAULTS[/** @type {keyof State} */ (name)]) continue;
    for (const value of [values].flat()) parameters.append(name, String(value));
  }
  return parameters.toString();
}

export class Store {
  state = DEFAULTS;
  /** It lives as long as the tab, so that a reload works and a copied link gives nothing away. */
  token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#readLocation();
    addEventListener("hashchange", () => {
      const token = this.token;
      this.#readLocation();
      if (this.token === token) onChange();
      else location.reload();
    });
  }

  /**
   * Makes a change that the browser's Back button undoes.
   * @param {Partial<State>} changes
   */
  go(changes) {
    if (encodeState({ ...this.state, ...changes }) === encodeState(this.state)) return;
    history.pushState(null, "");
    this.adjust(changes);
  }

  /** @param {Partial<State>} changes */
  adjust(changes) {
    this.state = { ...this.state, ...changes };
    this.#writeLocation();
    this.#onChange();
  }

  /** @param {string} token */
  signIn(token) {
    this.token = token;
    sessionStorage.setItem(TOKEN_KEY, token);
  }

  #readLocation() {
    const fragment = location.hash.slice(1);
    // In a query string a plus would be a space, which no token has.
    const token = new URLSearchParams(fragment.replaceAll("+", "%2B")).get("token");
    if (token) this.signIn(token);
    this.state = decodeState(fragment);
    this.#writeLocation();
  }

  #writeLocation() {
    const fragment = encodeState(this.state);
    history.replaceState(null, "", fragment ? `#${fragment}` : location.pathname);
  }
}
