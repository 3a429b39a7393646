// What several pages show.
import { h } from "./dom.js";
import { href, hrefWith } from "./route.js";
import { icon, toneOf } from "./tones.js";

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(code: string) => string} "DiskFull" becomes "Disk full". */
export const inWords = (code) =>
  code.charAt(0).toUpperCase() + code.slice(1).replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** @type {(time: string) => string} */
export const localTime = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @type {(state: string) => HTMLElement} */
export const badge = (state) => h(`span.badge.${toneOf(state)}`, {}, icon(toneOf(state)), inWords(state));

/** @type {(filter: Texts, ...content: Content[]) => HTMLElement} */
export const toNodes = (filter, ...content) => h("a", { href: href("nodes", filter) }, content);

/** @type {(name: string) => HTMLElement} */
export const toNode = (name) => h("a", { href: href(`nodes/${name}`) }, name);

/** @type {(rollout: Summary) => HTMLElement} */
export const toRollout = (rollout) => h("a.name", { href: href(`rollouts/${rollout.id}`) }, rollout.name);

/** @type {(text: string) => Content} For the manual's text, which has commands between backticks. */
export const withCode = (text) =>
  text.split("`").map((piece, place) => (place % 2 ? h("code", {}, piece) : piece));

/** @type {(title: Content, aside: Content, ...content: Content[]) => HTMLElement} */
export const card = (title, aside, ...content) =>
  h("section.card", {}, h("div.heading", {}, h("h2", {}, title), h("div.aside", {}, aside)), content);

/** @type {(title: Content, below?: Content, aside?: Content) => HTMLElement} */
export const pageTitle = (title, below, aside) =>
  h("div.title", {}, h("div", {}, h("h1", {}, title), h("p.muted", {}, below)), aside);

/** @type {(command: string) => HTMLElement} No line ends within a word. */
export const commandBox = (command) =>
  h(
    "pre.command",
    {},
    command.split(/( )/).map((word) => (word === " " ? word : h("span", {}, word))),
  );

/** @type {(title: string, text: Content, command?: string) => HTMLElement} */
export const nextStep = (title, text, command) =>
  h("div.empty", {}, h("strong", {}, title), h("p.muted", {}, text), command && commandBox(command));

/** @returns {HTMLElement} */
export const firstDevice = () =>
  nextStep(
    "Add your first device",
    [
      "Create a token, and put it on each device as ",
      h("code", {}, "/etc/edgejobs/join.yaml"),
      ". Their requests then appear under ",
      h("a", { href: href("enrollment") }, "Enrolment"),
      ".",
    ],
    "kubectl edgejobs token create devices --output devices.token",
  );

/** @returns {HTMLElement} */
export const firstRollout = () =>
  nextStep(
    "Nothing has been rolled out",
    "A plan keeps nodes on a version, and tries each change on a canary first.",
    "kubectl edgejobs plan NAME --all --target SERVICE --version VERSION --canary 1",
  );

/**
 * A forbidden one can still be pressed, and then gives its reason.
 * @param {Button[]} list
 * @returns {HTMLElement}
 */
export function buttons(list) {
  const button = (/** @type {Button} */ { verb, subject, detail, label, prohibition }) =>
    h(
      "button",
      {
        "data-verb": verb,
        "data-subject": subject,
        "data-detail": detail,
        "aria-disabled": prohibition !== "",
        title: prohibition || undefined,
      },
      label,
    );
  return h("div.buttons", {}, list.map(button));
}

/**
 * @param {Content[]} headings A cell that is ready, or its content.
 * @param {Content[][]} rows
 * @returns {HTMLElement}
 */
export function table(headings, rows) {
  const head = headings.map((cell) => (cell instanceof HTMLTableCellElement ? cell : h("th", {}, cell)));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell) => h("td", {}, cell)),
    ),
  );
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * @param {Slice} slice
 * @returns {Content}
 */
export function pager({ page, pages }) {
  const link = (/** @type {number} */ to, /** @type {string} */ text) =>
    h("a.button", { href: to >= 1 && to <= pages && hrefWith({ page: String(to) }) }, text);
  return (
    pages > 1 &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      link(page - 1, "Previous"),
      h("span.muted", {}, "Page ", page, " of ", pages),
      link(page + 1, "Next"),
    )
  );
}

/**
 * The links beside it say the same in words.
 * @param {{style: string, nodes: number}[]} parts
 * @returns {HTMLElement}
 */
export function bar(parts) {
  const spans = parts.map(({ style, nodes }) => {
    const span = h(`span.${style}`);
    span.style.flexGrow = String(nodes);
    return span;
  });
  return h("div.bar", { "aria-hidden": true }, spans);
}

/** @type {(counts: Count[]) => HTMLElement} */
export const stateBar = (counts) =>
  bar(counts.map(({ state, nodes }) => ({ style: state === "Updating" ? "pending" : toneOf(state), nodes })));

/** @type {(counts: Count[], filter: Texts) => HTMLElement} */
export const stateLinks = (counts, filter) =>
  h(
    "div.legend",
    {},
    counts.map(({ state, nodes }) =>
      toNodes({ ...filter, state }, icon(toneOf(state)), h("b", {}, nodes), ` ${state.toLowerCase()}`),
    ),
  );

/** @type {(labels: Texts | undefined) => HTMLElement} */
export const labelLinks = (labels = {}) =>
  h(
    "div.chips",
    {},
    Object.entries(labels).map(([key, value]) =>
      toNodes({ selector: `${key}=${value}` }, value ? `${key}=${value}` : key),
    ),
  );

/**
 * @param {Summary[]} rollouts
 * @returns {HTMLElement}
 */
export function rolloutList(rollouts) {
  const row = (/** @type {Summary} */ rollout) =>
    h(
      "li",
      {},
      h(
        "div",
        {},
        h("div.line", {}, toRollout(rollout), badge(rollout.phase), h("span.muted", {}, rollout.step)),
        h(
          "p.muted.clamp",
          {},
          rollout.kind === "NodePlan" ? "Plan: " : "Job: ",
          rollout.work,
          rollout.traffic && ` · ${rollout.traffic}`,
        ),
      ),
      h("div", {}, stateBar(rollout.counts), stateLinks(rollout.counts, { rollout: rollout.id })),
    );
  return h("ul.rollouts", {}, rollouts.map(row));
}
