import { h } from "./dom.js";
import {
  bar,
  card,
  counted,
  firstDevice,
  firstRollout,
  inWords,
  pageTitle,
  rolloutList,
  toNodes,
} from "./parts.js";
import { href } from "./route.js";
import { icon } from "./tones.js";

/**
 * @param {string} label
 * @param {string} link
 * @param {Content} figure
 * @param {Content} below
 * @returns {HTMLElement}
 */
function tile(label, link, figure, below) {
  return h(
    "div.card.tile",
    {},
    h("a", { href: link }, h("span", {}, label), h("strong", {}, figure)),
    h("div.legend.muted", {}, below),
  );
}

/**
 * @param {OverviewPage} page
 * @returns {HTMLElement}
 */
function tiles({ nodes, online, troubled, problems, requests, saved }) {
  return h(
    "div.tiles",
    {},
    tile(
      "Nodes online",
      href("nodes", { status: "online" }),
      [online, h("small", {}, " of ", nodes)],
      online < nodes
        ? toNodes({ status: "offline" }, icon("off"), h("b", {}, nodes - online), " offline")
        : "None is offline",
    ),
    tile(
      "In trouble",
      href("nodes", { problem: "any" }),
      troubled,
      troubled > 0
        ? problems.map(({ code, nodes }) =>
            toNodes({ problem: code }, icon("bad"), h("b", {}, nodes), ` ${inWords(code).toLowerCase()}`),
          )
        : "No node reports a problem",
    ),
    tile(
      "Requests that wait",
      href("enrollment"),
      requests,
      requests > 0 ? "Devices that ask to join" : "No device is waiting",
    ),
    tile("Bytes saved", href("rollouts", { saved: "yes" }), saved, "By sharing and patches"),
  );
}

/**
 * @param {Target} target
 * @returns {HTMLElement}
 */
function versions({ name, nodes, versions, others, unhealthy }) {
  // The newest comes first, so that two versions do not trade colours halfway through a rollout.
  const sorted = [...versions].sort((left, right) =>
    right.version.localeCompare(left.version, "en", { numeric: true }),
  );
  const parts = sorted.map((count, place) => ({ style: `version-${place}`, ...count }));
  return h(
    "li",
    {},
    h(
      "div.line.spread",
      {},
      h("strong", {}, name, name === "self" && h("span.muted", {}, " (the agent)")),
      toNodes({ target: name }, counted(nodes, "node")),
    ),
    bar(others > 0 ? [...parts, { style: "off", nodes: others }] : parts),
    h(
      "div.legend",
      {},
      parts.map(({ style, version, nodes }) =>
        toNodes(
          { target: name, version },
          h(`i.${style}`),
          version === "?" ? "unknown" : version,
          " ",
          h("b", {}, nodes),
        ),
      ),
      others > 0 && toNodes({ target: name, sort: "version" }, h("i.off"), "others ", h("b", {}, others)),
      unhealthy > 0 &&
        toNodes({ target: name, unhealthy: "yes" }, icon("bad"), h("b", {}, unhealthy), " unhealthy"),
    ),
  );
}

/**
 * @param {OverviewPage} page
 * @returns {Content}
 */
export function overview(page) {
  const { active, activeLeftOut, settled, targets, targetsLeftOut } = page;
  const idle =
    settled.length > 0 ? h("p.muted", {}, "Every plan is ready, and no job is running.") : firstRollout();
  return [
    pageTitle("Overview"),
    page.nodes === 0 && h("section.card", {}, firstDevice()),
    tiles(page),
    page.nodes + active.length + settled.length > 0 &&
      h(
        "div.columns",
        {},
        h(
          "div.stack",
          {},
          card(
            "Active rollouts",
            h("a", { href: href("rollouts") }, "All rollouts"),
            active.length > 0 ? rolloutList(active) : idle,
            activeLeftOut > 0 && h("a", { href: href("rollouts") }, "and ", activeLeftOut, " more"),
          ),
          settled.length > 0 && card("Ready or ended", "", rolloutList(settled)),
        ),
        card(
          "Versions",
          "",
          targets.length > 0
            ? h("ul.targets", {}, targets.map(versions))
            : h("p.muted", {}, "No node has sent an inventory yet."),
          targetsLeftOut > 0 && h("p.muted", {}, `and ${counted(targetsLeftOut, "more target")}`),
        ),
      ),
  ];
}
