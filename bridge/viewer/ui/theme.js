// Light and dark, and the colours of frames in each.

import { hashText } from "../model/tree.js";

/** @import { Frame } from "../wire/messages.js" */
/** @typedef {[hue: number, saturation: number, lightness: number]} Hsl */

const THEME_KEY = "flametap-theme";
const CHANGE_LEVELS = 16;

/**
 * `lift` lightens a hue that would be too dark behind text.
 * @type {Record<string, { label: string, hue: number, spread: number, saturation: number, lift?: number }>}
 */
export const KINDS = {
  managed: { label: "Managed", hue: 28, spread: 30, saturation: 0.9 },
  interpreted: { label: "Interpreted", hue: 100, spread: 20, saturation: 0.5 },
  native: { label: "Native", hue: 175, spread: 24, saturation: 0.48 },
  kernel: { label: "Kernel", hue: 275, spread: 20, saturation: 0.55 },
  await: { label: "Awaiting", hue: 212, spread: 8, saturation: 0.75 },
  blocked: { label: "Blocked", hue: 244, spread: 0, saturation: 0.6, lift: 0.09 },
  queued: { label: "Waiting for CPU", hue: 325, spread: 0, saturation: 0.7 },
  type: { label: "Type", hue: 140, spread: 0, saturation: 0.45 },
  paused: { label: "GC pause", hue: 290, spread: 0, saturation: 0.65 },
  unknown: { label: "No name", hue: 345, spread: 0, saturation: 0.2 },
  marker: { label: "Marker", hue: 225, spread: 0, saturation: 0.08 },
};

/**
 * A colour is kept as a pixel of an ImageData: red in the lowest byte, and opaque.
 * @param {Hsl} hsl
 */
function pixel([hue, saturation, lightness]) {
  const chroma = saturation * Math.min(lightness, 1 - lightness);
  const [red, green, blue] = [0, 8, 4].map((offset) => {
    const sector = (offset + hue / 30) % 12;
    return Math.round(
      255 * (lightness - chroma * Math.max(-1, Math.min(sector - 3, 9 - sector, 1))),
    );
  });
  return red | (green << 8) | (blue << 16) | (255 << 24);
}

/** @param {number} color */
export const toCss = (color) => `rgb(${color & 255} ${(color >> 8) & 255} ${(color >> 16) & 255})`;

export class Theme {
  dark = false;
  /** @type {WeakMap<Frame, number>} */
  #colors = new WeakMap();
  /** @type {number[]} */
  #changes = [];
  #style = getComputedStyle(document.documentElement);
  #system = matchMedia("(prefers-color-scheme: dark)");
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#system.addEventListener("change", () => this.#apply());
    this.#apply();
  }

  /** Switching back to the system's theme follows the system again. */
  toggle() {
    if (this.dark !== this.#system.matches) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, this.dark ? "light" : "dark");
    this.#apply();
  }

  /** @param {string} name of a variable in style.css */
  get(name) {
    return this.#style.getPropertyValue(`--${name}`);
  }

  /** For the root, and for frames that a search has not matched. */
  get plain() {
    return pixel([225, 0.1, this.dark ? 0.2 : 0.92]);
  }

  /**
   * @param {string} kind
   * @param {number} [hue] from 0 to 1 within the kind's hues
   * @param {number} [shade] from 0 to 1
   */
  ofKind(kind, hue = 0.5, shade = 0.5) {
    const style = KINDS[kind] ?? KINDS.unknown;
    return pixel([
      style.hue + (hue - 0.5) * style.spread,
      style.saturation * (this.dark ? 0.8 : 1),
      (this.dark ? 0.59 : 0.72) + 0.07 * shade + (style.lift ?? 0),
    ]);
  }

  /**
   * Frames of one module share a hue, so that the borders between modules show.
   * @param {Frame} frame
   */
  ofFrame(frame) {
    let color = this.#colors.get(frame);
    if (color === undefined) {
      const [hue, shade] = [frame.module || frame.name, frame.name].map(
        (text) => (hashText(text) % 97) / 96,
      );
      color = this.ofKind(frame.kind, hue, shade);
      this.#colors.set(frame, color);
    }
    return color;
  }

  /** @param {number} change from -1, all gone, to 1, all new */
  ofChange(change) {
    return this.#changes[Math.round((1 + change) * CHANGE_LEVELS)];
  }

  #apply() {
    const chosen = localStorage.getItem(THEME_KEY);
    this.dark = chosen ? chosen === "dark" : this.#system.matches;
    document.documentElement.dataset.theme = this.dark ? "dark" : "light";
    this.#colors = new WeakMap();
    this.#changes = Array.from({ length: 2 * CHANGE_LEVELS + 1 }, (_, level) => {
      const size = Math.abs(level / CHANGE_LEVELS - 1);
      const hue = level < CHANGE_LEVELS ? 214 : 4;
      return pixel(
        this.dark ? [hue, 0.78 * size, 0.64] : [hue, 0.88 * Math.sqrt(size), 0.9 - 0.16 * size],
      );
    });
    this.#onChange();
  }
}
