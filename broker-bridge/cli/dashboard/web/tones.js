// Each state has a tone, and each tone has a shape as well as a colour.

/** @type {Record<Tone, string>} Lines in a square of 12. */
export const SHAPES = {
  good: "M3 6.3l2.1 2.1L9 4",
  bad: "M3.6 3.6l4.8 4.8M8.4 3.6L3.6 8.4",
  busy: "M4.6 3.8v4.4L8.2 6zM5.4 6h1",
  queued: "",
  held: "M4.5 3.6v4.8M7.5 3.6v4.8",
  off: "M3.5 6h5",
};

/** @type {Record<Tone, string[]>} */
const STATES = {
  good: ["succeeded", "Matching", "Completed", "Ready", "passed", "Online", "Healthy", "Valid"],
  bad: ["failed", "Failed", "Failure", "Stopped", "stopped", "Invalid", "Unhealthy"],
  busy: ["running", "Updating", "InProgress", "Progressing", "current"],
  queued: ["waiting", "not started", "Pending", "later"],
  held: ["Waiting", "Paused", "Drifted", "Conflict", "Degraded", "Restored"],
  off: [],
};

export const TONES = /** @type {Tone[]} */ (Object.keys(SHAPES));

/**
 * @param {string} state Of a node, a stage, a job or a plan.
 * @returns {Tone}
 */
export function toneOf(state) {
  return TONES.find((tone) => STATES[tone].includes(state)) ?? "off";
}

/**
 * @param {Tone} tone
 * @returns {SVGElement}
 */
export function icon(tone) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("class", `icon ${tone}`);
  svg.setAttribute("viewBox", "0 0 12 12");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", SHAPES[tone]);
  return svg;
}
