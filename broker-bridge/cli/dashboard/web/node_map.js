// <node-map>: a cell for each node of a site. It is a canvas, since a site may have 100,000.
import { find, h, update } from "./dom.js";
import { href } from "./route.js";
import { SHAPES, TONES, toneOf } from "./tones.js";

/**
 * @param {Site} site
 * @param {string[]} states
 * @param {number} size Of a cell, with its gap.
 * @param {string} label
 * @returns {HTMLElement}
 */
export function nodeMap({ names, cells }, states, size, label) {
  return h("node-map", {
    tabindex: 0,
    role: "application",
    "aria-label": `${label}. The arrow keys choose a node, and Enter opens it.`,
    names,
    states: states.join(" "),
    size,
    cells,
  });
}

/**
 * @param {string} letter
 * @param {string[]} states
 * @returns {{state: string, tone: Tone}}
 */
export function readCell(letter, states) {
  const state = states[letter.toLowerCase().charCodeAt(0) - "a".charCodeAt(0)] ?? "";
  const hasNotBegun = state === "Updating" && letter === letter.toLowerCase();
  return hasNotBegun
    ? { state: "to update", tone: "queued" }
    : { state: state.toLowerCase(), tone: toneOf(state) };
}

/**
 * A small cell has no room for a tile around its shape, so only a success is filled.
 * @param {Tone} tone
 * @param {number} pixels
 * @param {boolean} isSmall
 * @returns {HTMLCanvasElement}
 */
function drawCell(tone, pixels, isSmall) {
  const style = getComputedStyle(document.documentElement);
  const canvas = Object.assign(document.createElement("canvas"), { width: pixels, height: pixels });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(pixels / 12, pixels / 12);
  pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${tone}`);
  pen.lineCap = pen.lineJoin = "round";
  pen.lineWidth = (12 / pixels) * devicePixelRatio;
  const inset = tone === "queued" ? pen.lineWidth / 2 : 0;
  pen.roundRect(inset, inset, 12 - 2 * inset, 12 - 2 * inset, isSmall ? 1.5 : 2.6);
  if (tone === "queued") pen.stroke();
  else if (!isSmall || tone === "good") pen.fill();
  if (isSmall) pen.transform(1.8, 0, 0, 1.8, -4.8, -4.8);
  else pen.strokeStyle = style.getPropertyValue("--card");
  pen.lineWidth = isSmall ? 1.7 : 1.3;
  pen.stroke(new Path2D(SHAPES[tone]));
  return canvas;
}

/** @type {Map<string, HTMLCanvasElement>} */
const sprites = new Map();
const darkness = matchMedia("(prefers-color-scheme: dark)");

class NodeMap extends HTMLElement {
  static observedAttributes = ["cells", "states", "size"];

  #canvas = document.createElement("canvas");
  #cursor = document.createElement("div");
  #resizes = new ResizeObserver(() => this.#drawSoon());
  #columns = 1;
  #chosen = -1;
  #isDue = false;
  /** What the canvas has, so that only the cells that change are drawn. */
  #drawn = { layout: "", tones: new Int8Array() };

  constructor() {
    super();
    this.#canvas.part.add("canvas");
    this.#cursor.part.add("cursor");
    this.#cursor.hidden = true;
    this.attachShadow({ mode: "open" }).append(this.#canvas, this.#cursor);
    this.addEventListener("pointermove", (event) => this.#choose(this.#cellAt(event)));
    this.addEventListener("pointerleave", () => this.#choose(-1));
    this.addEventListener("click", (event) => this.#open(this.#cellAt(event)));
    this.addEventListener("focus", () => this.#choose(Math.max(this.#chosen, 0)));
    this.addEventListener("blur", () => this.#choose(-1));
    this.addEventListener("keydown", (event) => this.#onKey(event));
  }

  connectedCallback() {
    this.#resizes.observe(this);
    darkness.addEventListener("change", this.#drawSoon);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    darkness.removeEventListener("change", this.#drawSoon);
    if (this.#chosen >= 0) this.#choose(-1);
  }

  attributeChangedCallback() {
    if (this.isConnected) this.#drawSoon();
  }

  get #cells() {
    return this.getAttribute("cells") ?? "";
  }
  get #states() {
    return (this.getAttribute("states") ?? "").split(" ");
  }
  get #size() {
    return Number(this.getAttribute("size"));
  }

  #drawSoon = () => {
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  };

  #draw() {
    this.#isDue = false;
    const [cells, states, size] = [this.#cells, this.#states, this.#size];
    const step = Math.round(size * devicePixelRatio);
    const pixels = step - Math.round(Math.ceil(size / 8) * devicePixelRatio);
    const columns = (this.#columns = Math.max(1, Math.floor(this.clientWidth / size)));
    const rows = Math.ceil(cells.length / columns);
    const layout = [step, columns, cells.length, darkness.matches].join();
    if (layout !== this.#drawn.layout) {
      this.#drawn = { layout, tones: new Int8Array(cells.length).fill(-1) };
      Object.assign(this.#canvas, { width: columns * step, height: rows * step });
      Object.assign(this.#canvas.style, { width: `${columns * size}px`, height: `${rows * size}px` });
    }
    const pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
    const looks = new Map(
      [...new Set(cells)].map((letter) => {
        const { tone } = readCell(letter, states);
        const key = [tone, step, darkness.matches].join();
        const sprite = sprites.get(key) ?? drawCell(tone, pixels, size < 14);
        sprites.set(key, sprite);
        return [letter, { tone: TONES.indexOf(tone), sprite }];
      }),
    );
    for (let place = 0; place < cells.length; place++) {
      const look = looks.get(cells.charAt(place));
      if (look === undefined || look.tone === this.#drawn.tones[place]) continue;
      const [x, y] = [(place % columns) * step, Math.floor(place / columns) * step];
      if (this.#drawn.tones[place] !== -1) pen.clearRect(x, y, step, step);
      pen.drawImage(look.sprite, x, y);
      this.#drawn.tones[place] = look.tone;
    }
    if (this.#chosen >= 0) this.#choose(this.#chosen);
  }

  /** @type {(event: MouseEvent) => number} */
  #cellAt(event) {
    const box = this.getBoundingClientRect();
    const column = Math.floor((event.clientX - box.left) / this.#size);
    return column < this.#columns
      ? Math.floor((event.clientY - box.top) / this.#size) * this.#columns + column
      : -1;
  }

  /** @type {(place: number) => string} Empty if there is no such cell. */
  #nameAt(place) {
    return place < 0 ? "" : ((this.getAttribute("names") ?? "").split(" ", place + 1)[place] ?? "");
  }

  /** @param {number} place */
  #choose(place) {
    const name = this.#nameAt(place);
    const tip = find("#tip");
    this.#chosen = name ? place : -1;
    this.#cursor.hidden = !name;
    update(tip, name && `${name}: ${readCell(this.#cells.charAt(place), this.#states).state}`);
    if (!name) return;
    const size = this.#size;
    const [x, y] = [(place % this.#columns) * size, Math.floor(place / this.#columns) * size];
    const side = `${size - Math.ceil(size / 8)}px`;
    Object.assign(this.#cursor.style, { left: `${x}px`, top: `${y}px`, width: side, height: side });
    const box = this.getBoundingClientRect();
    const left = Math.min(box.left + x, document.documentElement.clientWidth - tip.offsetWidth - 8);
    Object.assign(tip.style, {
      left: `${scrollX + Math.max(0, left)}px`,
      top: `${scrollY + box.top + y - tip.offsetHeight - 8}px`,
    });
  }

  /** @param {number} place */
  #open(place) {
    const name = this.#nameAt(place);
    if (name) location.hash = href(`nodes/${name}`);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    /** @type {Record<string, number>} */
    const moves = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.#columns,
      ArrowDown: this.#columns,
      Home: -Infinity,
      End: Infinity,
    };
    const move = moves[event.key];
    if (event.key === "Enter") this.#open(this.#chosen);
    if (move === undefined || event.altKey) return;
    event.preventDefault();
    this.#choose(Math.max(0, Math.min(this.#chosen + move, this.#cells.length - 1)));
    this.#cursor.scrollIntoView({ block: "nearest" });
  }
}

customElements.define("node-map", NodeMap);
