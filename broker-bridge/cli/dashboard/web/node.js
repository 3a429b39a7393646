import { h } from "./dom.js";
import { problemsOf } from "./nodes.js";
import {
  badge,
  buttons,
  card,
  counted,
  labelLinks,
  localTime,
  pageTitle,
  table,
  toNodes,
  toRollout,
  withCode,
} from "./parts.js";

/**
 * @param {NodeRow} node
 * @returns {HTMLElement}
 */
function facts(node) {
  const { os, kernel, runtime } = node.inventory?.system ?? {};
  const all = {
    Agent: node.version,
    Architecture: node.architecture,
    System: os,
    Kernel: kernel,
    Runtime: runtime,
    Disk: node.diskPercent && `${node.diskPercent} % used`,
    "Time zone": node.timeZone,
    Certificate: node.certificateExpiry && `expires ${localTime(node.certificateExpiry)}`,
  };
  const known = Object.entries(all).filter(([, value]) => value);
  return known.length > 0
    ? h(
        "dl",
        {},
        known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
      )
    : h("p.muted", {}, "It has not connected yet.");
}

/**
 * @param {NodePage} page
 * @returns {Content}
 */
export function node(page) {
  const { node, logs, images, imagesOmitted, jobs, jobsSearched } = page;
  const targets = (node.inventory?.targets ?? []).map(({ name, version, healthy, since }) => [
    h("b", {}, name),
    toNodes({ target: name, version: version || "?" }, version || "unknown"),
    badge(healthy ? "Healthy" : "Unhealthy"),
    localTime(since),
    buttons(logs[name] ?? []),
  ]);
  const jobRows = jobs.map(({ summary, state, reason, remedy }) => [
    [toRollout(summary), h("p.muted.clamp", {}, summary.work)],
    [
      badge(state),
      h("p.reason", {}, reason),
      remedy && h("p.remedy", {}, h("b", {}, "What to do: "), withCode(remedy)),
    ],
    h("span.whole", {}, localTime(summary.created)),
  ]);
  const imageRows = images.map(({ name, digest, pinned }) => [
    toNodes({ "has-image": name }, name),
    h("code.whole", {}, digest),
    pinned && "pinned",
  ]);
  const none = (/** @type {string} */ text) => h("p.muted", {}, text);
  const lasted = node.lasted && `${node.online ? "Online" : "Offline"} for ${node.lasted}`;
  return [
    pageTitle([node.name, badge(node.online ? "Online" : "Offline")], lasted, buttons(page.buttons)),
    h("div.stack", {}, node.problems.length > 0 && h("div.notice.bad", {}, h("div", {}, problemsOf(node)))),
    h(
      "div.columns",
      {},
      h(
        "div.stack",
        {},
        card(
          "Targets",
          "",
          targets.length > 0
            ? table(["Target", "Version", "Health", "Since", h("span.unseen", {}, "Actions")], targets)
            : none("It has sent no inventory."),
        ),
        card(
          "Jobs",
          jobsSearched > 0 && `Of the fleet's latest ${jobsSearched}`,
          jobs.length > 0
            ? table(["Job", "On this node", "Created"], jobRows)
            : none("No job has selected it."),
        ),
        card(
          "Images",
          imagesOmitted > 0 && `${counted(imagesOmitted, "image")} left out`,
          images.length > 0 ? table(["Image", "Digest", "Pin"], imageRows) : none("It lists no images."),
        ),
      ),
      h("div.stack", {}, card("Device", "", facts(node)), card("Labels", "", labelLinks(node.labels))),
    ),
  ];
}
