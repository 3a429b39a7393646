import { h } from "./dom.js";
import {
  badge,
  buttons,
  counted,
  firstDevice,
  inWords,
  labelLinks,
  nextStep,
  pager,
  pageTitle,
  table,
  toNode,
} from "./parts.js";
import { href, hrefWith, route } from "./route.js";
import { icon } from "./tones.js";

/**
 * @param {NodesPage} page
 * @param {Texts} query
 * @returns {HTMLElement}
 */
function filters({ targets, problemCodes }, query) {
  /** @type {(label: string, name: string, placeholder: string) => HTMLElement} */
  const text = (label, name, placeholder) =>
    h(
      "label",
      {},
      label,
      h("input", {
        type: "search",
        name,
        placeholder,
        value: query[name] ?? "",
        maxlength: 500,
        spellcheck: "false",
        autocomplete: "off",
      }),
    );
  /** @type {(label: string, name: string, choices: Texts) => HTMLElement} */
  const choice = (label, name, choices) =>
    h(
      "label",
      {},
      label,
      h(
        "select",
        { name },
        [["", "All"], ...Object.entries(choices)].map(([value, shown]) =>
          h("option", { value, selected: value === (query[name] ?? "") }, shown),
        ),
      ),
    );
  return h(
    "div.filters",
    { role: "search" },
    text("Search", "search", "name or label"),
    text("Labels", "selector", "site=north"),
    choice("Status", "status", { online: "Online", offline: "Offline" }),
    choice("Trouble", "problem", {
      any: "Any problem",
      ...Object.fromEntries(problemCodes.map((code) => [code, inWords(code)])),
    }),
    choice(
      "Target",
      "target",
      Object.fromEntries([...targets, query.target ?? ""].filter(Boolean).map((name) => [name, name])),
    ),
    text(query.target ? "Version" : "Default target's version", "version", "v2.0.0"),
    text("Has the image", "has-image", "name:tag"),
    text("Lacks the image", "lacks-image", "name:tag"),
  );
}

/**
 * Those that a link has set, and that have no field.
 * @param {Texts} query
 * @returns {Content}
 */
function otherFilters({ rollout, state, stage, like, unhealthy }) {
  const ofRollout = [
    `in ${rollout}`,
    stage && `stage ${stage}`,
    state?.toLowerCase(),
    like && `for the same reason as ${like}`,
  ];
  /** @type {(text: string, changes: Texts) => HTMLElement} */
  const chip = (text, changes) =>
    h("a", { href: hrefWith(changes), title: "Remove this filter" }, text, " ×");
  return h(
    "div.chips",
    {},
    rollout && chip(ofRollout.filter(Boolean).join(", "), { rollout: "", state: "", stage: "", like: "" }),
    unhealthy && chip("unhealthy", { unhealthy: "" }),
  );
}

/**
 * @param {string} label
 * @param {string} column
 * @param {string} sort
 * @returns {HTMLElement}
 */
function sortingHeading(label, column, sort) {
  const order = sort === column ? "ascending" : sort === `-${column}` && "descending";
  return h(
    "th",
    { "aria-sort": order },
    h("a", { href: hrefWith({ sort: sort === column ? `-${column}` : column }) }, label),
  );
}

/** @type {(node: NodeRow) => Content} */
export const problemsOf = (node) => node.problems.map((text) => h("div.line.trouble", {}, icon("bad"), text));

/**
 * @param {NodeRow} node
 * @returns {Content[]}
 */
function row(node) {
  const labels = Object.entries(node.labels ?? {}).filter(
    ([key]) => !key.startsWith("node-role.kubernetes.io/"),
  );
  return [
    h("b.whole", {}, toNode(node.name)),
    h("span.whole", {}, badge(node.online ? "Online" : "Offline"), " ", h("span.muted", {}, node.lasted)),
    problemsOf(node),
    h(
      "div.versions",
      {},
      node.inventory?.targets.map(({ name, version }) =>
        h("span", {}, h("span.muted", {}, name), " ", version || "?"),
      ),
    ),
    node.diskPercent !== undefined && h("span.whole", {}, node.diskPercent, " %"),
    labelLinks(Object.fromEntries(labels)),
  ];
}

/**
 * @param {NodesPage} page
 * @returns {Content}
 */
export function nodes(page) {
  const { rows, slice, fleet, unknown, unenrolled, mistake } = page;
  if (fleet === 0) return [pageTitle("Nodes"), h("section.card", {}, firstDevice())];
  const { query } = route();
  const headings = Object.entries({
    name: "Name",
    status: "Status",
    problems: "Problems",
    version: "Versions",
    disk: "Disk",
  }).map(([column, label]) => sortingHeading(label, column, query.sort ?? "name"));
  const count = [
    slice.rows === fleet ? counted(fleet, "node") : [slice.rows, ` of ${counted(fleet, "node")}`],
    unknown > 0 && `. Left out: ${counted(unknown, "node")} whose inventory cannot tell`,
    unenrolled > 0 && `. Left out: ${counted(unenrolled, "name")} of the rollout that no enrolled node has`,
  ];
  const none = mistake
    ? h("div.notice.bad", { role: "alert" }, icon("bad"), mistake)
    : nextStep("No node matches", h("a", { href: href("nodes") }, "Remove all filters"));
  return [
    pageTitle(
      "Nodes",
      count,
      buttons([{ verb: "export", subject: "", detail: "", label: "Export CSV", prohibition: "" }]),
    ),
    h(
      "section.card",
      {},
      filters(page, query),
      otherFilters(query),
      rows.length > 0 ? table([...headings, "Labels"], rows.map(row)) : none,
      pager(slice),
    ),
  ];
}
